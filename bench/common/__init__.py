"""What every benchmark shares: public data, synthetic data, timings and tables."""
