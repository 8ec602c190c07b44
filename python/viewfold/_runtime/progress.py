"""The progress bar that `verbose` turns on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

# Ends one step with the current measure. None shows nothing.
Progress = Callable[[float], None] | None


@contextmanager
def progress_bar(
    verbose: bool, title: str, measure: str, total: int | None = None
) -> Iterator[Progress]:
    """Show a bar with the latest value of `measure`, if `verbose`."""
    if not verbose:
        yield None
        return
    with tqdm(desc=title, total=total) as bar:

        def step(value: float) -> None:
            bar.set_postfix_str(f"{measure}={value:.4g}", refresh=False)
            bar.update()

        yield step
