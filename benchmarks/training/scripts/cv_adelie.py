"""adelie's cross-validation, on a path as long and as deep as ours, and then its final fit.

It needs NumPy 1, so it runs in a Python of its own. It reads and writes as `cv_glmnet.R` does.
"""

import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy.special import softmax

folder, length, depth = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
y = np.fromfile(folder / "y").astype(int)
X = np.asfortranarray(np.fromfile(folder / "X").reshape(len(y), -1))
X_test = np.fromfile(folder / "X_test").reshape(-1, X.shape[1])
family = adelie.glm.multinomial(np.eye(y.max() + 1)[y])

started = time.process_time()
search = adelie.cv_grpnet(
    X, family, min_ratio=depth, lmda_path_size=length, seed=0, progress_bar=False
)
path = search.lmdas[: search.best_idx + 1]
final = adelie.grpnet(X, family, lmda_path=path, early_exit=False, progress_bar=False)
seconds = time.process_time() - started

logits = X_test @ final.betas[-1].toarray().reshape(X.shape[1], -1) + final.intercepts[-1]
np.append(seconds, softmax(logits, axis=1)).tofile(folder / "result")
