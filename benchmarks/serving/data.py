"""Seeded rows to train on and to send."""

import numpy as np


def clusters(n_rows, n_features, n_classes):
    """Noisy float32 points around one centre for each class, and their labels."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(n_classes, n_features)) * 4 / n_features**0.5
    labels = np.arange(n_rows) % n_classes
    return (centres[labels] + random.normal(size=(n_rows, n_features))).astype(np.float32), labels
