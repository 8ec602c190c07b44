"""The benchmarks of LWDR and LWDRCV."""
