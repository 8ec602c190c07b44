"""The benchmarks of LRCF and LRCCF."""
