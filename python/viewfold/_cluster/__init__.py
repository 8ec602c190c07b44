"""Concept factorization: metric → graph → start → factorize → predictor. `fit` runs them."""
