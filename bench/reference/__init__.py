"""Both methods and the rivals of LWDR in NumPy: oracles for tests, and baselines for speed."""
