"""What each space costs, which decides where a problem is solved and whether it can be."""

from viewfold._memory import fits_in_memory, require_memory

# A typical fit.
_ITERATIONS, _FACTORISATIONS = 12, 5


def affordable_spaces(
    n_rows: int, width: int, n_views: int, n_classes: int, kernels: bool
) -> list[str]:
    """The spaces that fit in memory, the faster first. Raises a MemoryError if neither does."""
    n, d, c = n_rows, width, n_classes
    iterates = 8 * 12 * n * c
    memory = {
        "sample": 8 * (n_views + 1 + kernels) * n * n + iterates,
        "feature": 24 * d * d + iterates,
    }
    if kernels:
        require_memory(
            memory["sample"],
            f"The kernel matrices of {n:,} samples in {n_views} view(s)",
            'Use kernel="linear", on Nystroem features if you need the kernel, or fewer samples.',
        )
        return ["sample"]
    work = {
        "sample": n
        * n
        * (
            d / 2 + _FACTORISATIONS * (n / 6 + 16 * n_views) + _ITERATIONS * (1.5 * c + 4 * n_views)
        ),
        "feature": d * d * (n / 2 + _FACTORISATIONS * (d / 6 + 8 * n_views) + _ITERATIONS * c)
        + _ITERATIONS * 2 * n * d * max(c, 8),
    }
    first, second = sorted(work, key=work.__getitem__)
    # The second is a fallback for badly scaled data, and must not turn seconds into hours.
    reasonable = work[second] < max(30 * work[first], 1e11)
    if fits_in_memory(memory[first]):
        return [first, second] if reasonable and fits_in_memory(memory[second]) else [first]
    require_memory(
        min(memory.values()),
        f"The Gram matrices of {n:,} samples by {d:,} features, in {c:,} classes,",
        "Reduce the features, for example with TruncatedSVD, or use fewer samples or classes.",
    )
    return [second]
