"""The saved state of an estimator as plain data, and migrations from older formats."""
