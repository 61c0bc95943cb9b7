"""Stable probabilities from logits, (n_rows, n_classes) in and out."""

import numpy as np

from model_core.arrays import Matrix


def softmax(logits: Matrix) -> Matrix:
    if len(logits) == 1:  # the usual request: scalars are far quicker than reductions by axis
        odds: Matrix = np.exp(logits - logits.item(logits.argmax()))
        odds /= np.add.reduce(odds, None)
        return odds
    # Shifting a row changes nothing, and keeps exp() from overflowing.
    shifted: Matrix = logits - np.maximum.reduce(logits, axis=1, keepdims=True)
    np.exp(shifted, out=shifted)
    shifted /= np.add.reduce(shifted, axis=1, keepdims=True)
    return shifted
