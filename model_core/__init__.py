"""Softmax regression in NumPy and SciPy."""
