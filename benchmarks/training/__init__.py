"""Training speed beside scikit-learn: `python -m benchmarks.training --help`."""
