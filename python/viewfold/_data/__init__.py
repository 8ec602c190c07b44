"""What both methods read, each written once: tables, views, labels, samples, scalings, kernels."""
