"""Softmax regression in NumPy and SciPy, with no HTTP and no disk.

>>> from model_core.training import fit
>>> model, report = fit([[0], [1], [2], [7], [8], [9]], ["low"] * 3 + ["high"] * 3)
>>> model.predict([[1.5], [8.5]])
['low', 'high']
"""
