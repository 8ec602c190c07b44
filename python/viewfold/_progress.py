"""The progress bar that `verbose` turns on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress_bar(
    verbose: bool, title: str, measure: str, total: int | None = None
) -> Iterator[Callable[[float], None] | None]:
    """Yield a callback that ends one step with the current `measure`, or None unless `verbose`."""
    if not verbose:
        yield None
        return
    with tqdm(desc=title, total=total) as bar:

        def step(value: float) -> None:
            bar.set_postfix_str(f"{measure}={value:.4g}", refresh=False)
            bar.update()

        yield step
