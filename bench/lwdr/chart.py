"""Turns the times that `bench.lwdr.speed --save` wrote into the manual's table and chart."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from bench.common.table import print_header, print_row
from bench.common.timing import geometric_mean

RIVALS = {
    "fit / RidgeClassifier": "RidgeClassifier",
    "fit / LogisticRegression": "LogisticRegression",
    "unscaled fit / NumPy Algorithm 1": "The paper's algorithm in NumPy, unscaled",
}
FIRST = next(iter(RIVALS))


def print_ratios(results: dict, shapes: list[str]) -> None:
    print_header("Call / against", "Mean", *(shape.split()[0] for shape in shapes))
    fits = results[FIRST]
    print_row("*Our fit, in ms*", ["", *(f"*{1e3 * fits[shape][0]:.3g}*" for shape in shapes)])
    for name, times in results.items():
        ratios = {shape: other / ours for shape, (ours, other) in times.items()}
        cells = (two_digits(ratios[shape]) if shape in ratios else "" for shape in shapes)
        print_row(name, [f"**{geometric_mean(ratios.values()):#.3g}**", *cells])


def two_digits(ratio: float) -> str:
    """At least two significant digits, and never an exponent."""
    return f"{ratio:.{max(0, 1 - int(np.log10(ratio) // 1))}f}"


def draw(results: dict, shapes: list[str], path: Path) -> None:
    figure, ax = plt.subplots(figsize=(8, 4), layout="constrained")
    for rival, marker in zip(RIVALS, "osD", strict=True):
        ours, other = np.array([results[rival][shape] for shape in shapes]).T
        ax.plot(other / ours, shapes, marker, label=RIVALS[rival])
    ticks = [0.25, 0.5, 1, 2, 5, 10, 25, 50, 100, 250]
    ax.set_xscale("log")
    limits = ax.get_xlim()
    ax.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    ax.set(xlim=limits, xlabel="How many times faster LWDR.fit is")
    ax.minorticks_off()
    ax.axvline(1, color="black", linewidth=0.8)
    ax.grid(alpha=0.3)
    ax.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    results = json.loads(args.times.read_text())
    shapes = list(results[FIRST])
    print_ratios(results, shapes)
    draw(results, shapes, args.picture)


if __name__ == "__main__":
    main()
