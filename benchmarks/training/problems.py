"""The problems that are timed: real matrices from a folder, and made-up ones of awkward shapes."""

import gzip
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.preprocessing import StandardScaler

L2 = {"banking77_minilm": 10.0, "fashion_mnist": 100.0}  # near the held-out best; otherwise 1

# Those of `boosting/` that are numbers, or nearly all numbers, and are not also in `matrices/`.
TABLES = ["churn", "contraceptive", "dry_bean", "fishing", "segment", "spam", "student", "wine"]

SHAPES = {  # rows, features, classes, λ
    "2 classes": (50_000, 100, 2, 1.0),
    "2 classes, small": (600, 30, 2, 1.0),
    "2 classes, wide": (20_000, 800, 2, 1.0),
    "846 rows": (846, 18, 4, 1.0),
    "528 rows": (528, 9, 11, 1.0),
    "8,000 rows": (8000, 200, 12, 1.0),
    "1,000 classes": (20_000, 64, 1000, 1.0),
    "more features than rows": (500, 10_000, 5, 10.0),
    "a million rows": (1_000_000, 20, 5, 1.0),
    "λ near 0": (20_000, 50, 10, 1e-6),
    "λ huge": (20_000, 50, 10, 1e6),
}


@dataclass(frozen=True)
class Problem:
    name: str
    X: object
    y: np.ndarray
    l2: float

    def objective(self, theta, intercept):
        """In float64, by code that shares nothing with either side."""
        theta, loss = np.asarray(theta, float), 0.0
        for start in range(0, len(self.y), 4096):
            logits = self.X[start : start + 4096] @ theta + intercept
            own = logits[np.arange(len(logits)), self.y[start : start + 4096]]
            loss += (logsumexp(logits, axis=1) - own).sum()
        return loss + self.l2 / 2 * (theta**2).sum()


def matrices(folder: Path, fashion: Path | None):
    """A loader of unscaled X, y and, where there are any, X_test and y_test, by name."""
    paths = sorted(folder.glob("matrices/*.npz"))
    loaders = {path.stem: lambda p=path: dict(np.load(p)) for path in paths}
    loaders |= {name: partial(_table, folder / f"boosting/{name}.csv.gz") for name in TABLES}
    if fashion:
        loaders["fashion_mnist"] = lambda: _fashion_mnist(fashion)
    return loaders


def standardised(name, X, y, l2=None):
    # A dead dimension's noise would become a full-sized feature.
    X = StandardScaler().fit_transform(np.where(X.std(axis=0) < 1e-7, 0, X).astype(float))
    targets = np.unique(y, return_inverse=True)[1]
    return Problem(name, X.astype(np.float32), targets, l2 or L2.get(name, 1.0))


def made_up(name):
    """Correlated features, with labels drawn from a true softmax model."""
    n_rows, n_features, n_classes, l2 = SHAPES[name]
    rng = np.random.default_rng(0)
    n_factors = max(n_features // 10, 2) if n_features < n_rows else 50
    X = rng.normal(size=(n_rows, n_features))
    X += rng.normal(size=(n_rows, n_factors)) @ rng.normal(size=(n_factors, n_features)) / 2
    logits = X @ rng.normal(size=(n_features, n_classes))
    y = (3 * logits / logits.std() + rng.gumbel(size=logits.shape)).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)
    return standardised(name, X, y, l2)


def _table(path):
    frame = pd.read_csv(path)
    labels = frame.pop("label").to_numpy(str)
    return {"X": frame.select_dtypes("number").to_numpy(float), "y": labels}


def _fashion_mnist(folder):
    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    return {
        "X": read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784),
        "y": read("train-labels-idx1-ubyte.gz", 8),
        "X_test": read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784),
        "y_test": read("t10k-labels-idx1-ubyte.gz", 8),
    }
