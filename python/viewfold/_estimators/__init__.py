"""The public estimators: their parameters, docstrings and scikit-learn's protocol."""
