# cv.glmnet with its own path. Reads X, y and X_test from a folder, and writes the CPU seconds,
# then the test probabilities at the penalty that it chose, then those at the given one.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
read <- function(name) readBin(file.path(arguments[1], name), "double", 1e9)
y <- factor(read("y"))
X <- matrix(read("X"), length(y), byrow = TRUE)
X_test <- matrix(read("X_test"), ncol = ncol(X), byrow = TRUE)
same <- list(X, y, family = "multinomial", type.multinomial = "grouped")

set.seed(0)
seconds <- system.time(tuned <- do.call(cv.glmnet, c(same, nfolds = 5)))
lambda <- as.numeric(arguments[2]) / length(y)
given <- do.call(glmnet, c(same, list(lambda = lambda * 2^(8:0), thresh = 1e-11, maxit = 1e7)))
answers <- function(fit, s) t(predict(fit, X_test, s = s, type = "response")[, , 1])
result <- c(sum(seconds[1:2]), answers(tuned, "lambda.min"), answers(given, lambda))
writeBin(result, file.path(arguments[1], "result"))
