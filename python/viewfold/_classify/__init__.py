"""LWDR: plan → summary → problem → predictor. `fit` runs these stages in order."""
