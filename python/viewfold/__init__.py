"""Multi-view classification and concept factorization on a compiled core."""
