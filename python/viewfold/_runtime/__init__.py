"""The process around a fit: the compiled variant, memory and progress."""
