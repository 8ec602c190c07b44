"""LWDR. Rows go one way: labelled → summary → problem → model, under the estimators."""
