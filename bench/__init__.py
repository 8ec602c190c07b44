"""NumPy references, rival methods and benchmark commands."""
