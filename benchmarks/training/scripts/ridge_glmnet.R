# glmnet's ridge at one penalty, from cold or along a short path, at the loosest threshold that
# reaches a given objective. Reads X and y from a folder, and prints the seconds of each that does.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
read <- function(name) readBin(file.path(arguments[1], name), "double", 1e9)
l2 <- as.numeric(arguments[2])
target <- as.numeric(arguments[3])
y <- factor(read("y"))
X <- matrix(read("X"), length(y), byrow = TRUE)
is_binary <- nlevels(y) == 2
lambda <- l2 / length(y) / (1 + is_binary)

run <- function(path, thresh) {
  started <- Sys.time()
  fit <- glmnet(
    X, y, if (is_binary) "binomial" else "multinomial",
    alpha = 0, lambda = path, standardize = FALSE, thresh = thresh, maxit = 1e8
  )
  list(fit = fit, seconds = as.numeric(Sys.time() - started, units = "secs"))
}

objective <- function(fit) {
  found <- coef(fit, s = lambda)
  theta <- as.matrix(if (is_binary) cbind(-found, found) / 2 else do.call(cbind, found))
  logits <- cbind(1, X) %*% theta
  top <- apply(logits, 1, max)
  own <- logits[cbind(seq_along(y), as.integer(y))]
  sum(top + log(rowSums(exp(logits - top))) - own) + l2 / 2 * sum(theta[-1, ]^2)
}

for (path in list(lambda * 4^(5:0), lambda)) {
  for (thresh in 10^-(6:16)) {
    result <- suppressWarnings(run(path, thresh))
    if (objective(result$fit) <= target) {
      again <- if (result$seconds < 0.5) replicate(4, run(path, thresh)$seconds)
      cat(min(result$seconds, again), "\n")
      break
    }
  }
}
