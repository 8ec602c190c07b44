"""Markdown tables, printed a row at a time so that a long run shows its progress."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def print_heading(text: str) -> None:
    """Name the table that follows."""
    print(f"\n## {text}")


def print_header(*titles: str) -> None:
    """Start a table. The first title is that of the rows' names."""
    print("\n| " + " | ".join(titles) + " |\n|---" + "|--:" * (len(titles) - 1) + "|", flush=True)


def print_row(name: str, cells: Iterable[str | float], digits: int = 1) -> None:
    """Add a row to the table. Numbers get `digits` decimals, and text is printed as it is."""
    texts = [cell if isinstance(cell, str) else f"{cell:,.{digits}f}" for cell in cells]
    print("| " + " | ".join([name, *texts]) + " |", flush=True)


def print_with_mean(titles: Iterable[str], rows: Iterable[tuple[str, Any]], digits: int) -> None:
    """A table with a row of numbers for each data set, and their mean."""
    print_header("Set", *titles)
    seen = []
    for name, cells in rows:
        seen.append(cells)
        print_row(name, cells, digits)
    print_row("Mean", np.mean(seen, axis=0), digits)
