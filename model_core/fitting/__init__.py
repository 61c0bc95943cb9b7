"""The steps of training: dealing rows into folds, the search, and the final fit."""
