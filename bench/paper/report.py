"""Write the results beside the published figures, as Markdown tables and pictures."""

from itertools import zip_longest
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle
from PIL import Image

from bench.common.table import print_header, print_heading, print_row
from bench.paper import published

Runs = dict[str, list[dict[str, Any]]]  # For each data set, one result a split.
ABLATIONS = ["LWDR-s", "LWDR-t", "LWDR"]


def print_tables(runs: Runs) -> None:
    measured = dict.fromkeys(row for results in runs.values() for row in results[0])
    in_paper = published.ACCURACY["Handwritten"]
    rows = [row for row in in_paper if row in measured and row not in ABLATIONS[:2]]
    rows += [row for row in measured if row not in in_paper and row != "weights"]
    print_heading("Table 2: accuracy in percent")
    _print_accuracies(runs, rows)
    print_heading("Table 3: view weights")
    _print_weights(runs)
    print_heading("Table 4: ablation")
    _print_accuracies(runs, ABLATIONS)
    print_heading("LWDR's lead on the same splits, with its standard error")
    _print_leads(runs)


def print_convergence(curves: dict[str, dict[str, Any]]) -> None:
    print_heading("Figure 4: relative excess over the optimum")
    print_header("Data", "Solver", "Iterations", "Excess by iteration 20", "Final excess")
    for name, curve in curves.items():
        for solver in ("paper", "admm"):
            excess = np.asarray(curve[solver]) / curve["optimum"] - 1
            early = excess[: published.CLAIMED_ITERATIONS][-1]
            print_row(name, [f'`"{solver}"`', len(excess), f"{early:.0e}", f"{excess[-1]:.0e}"], 0)


def draw_sensitivity(runs: Runs, path: Path) -> None:
    figure, axes = plt.subplots(
        len(runs), 2, figsize=(9, 3.5 * len(runs)), layout="constrained", squeeze=False
    )
    for (name, results), (left, right) in zip(runs.items(), axes, strict=True):
        grid, curve = (np.mean([r[key] for r in results], 0) for key in ("alpha_gamma", "beta"))
        _draw_grid(left, grid, published.SETS[name].n_per_class)
        left.set_title(f"{name}: accuracy (%) at β = 0.01")
        right.semilogx(published.BETAS, curve, marker="o", label="measured")
        best = float(published.ACCURACY[name]["LWDR"].split()[0])
        right.axhline(best, color="0.3", linestyle="--", label="published, tuned")
        span = published.RECOMMENDED["beta"]
        right.axvspan(*span, color="C3", alpha=0.1, label="the paper's range")
        right.set(xlabel="β", title=f"{name}: accuracy (%) at α = 0.1, γ = 1")
        right.legend(frameon=False)
    _save(figure, path)


def draw_convergence(curves: dict[str, dict[str, Any]], path: Path) -> None:
    figure, axes = plt.subplots(
        len(curves), 2, figsize=(9, 2.8 * len(curves)), layout="constrained", squeeze=False
    )
    for (name, curve), (left, right) in zip(curves.items(), axes, strict=True):
        for solver in ("paper", "admm"):
            history = np.asarray(curve[solver])
            steps, excess = np.arange(1, len(history) + 1), history / curve["optimum"] - 1
            left.plot(steps, history, label=f'solver="{solver}"')
            right.semilogy(steps, np.maximum(excess, 1e-9))
        for ax, what in ((left, "objective"), (right, "relative excess over the optimum")):
            claim = "converged, by the paper"
            ax.axvline(published.CLAIMED_ITERATIONS, color="0.3", linestyle="--", label=claim)
            ax.set(xlabel="Iteration", title=f"{name}: {what}")
        left.legend(frameon=False)
    _save(figure, path)


def _draw_grid(ax: Any, grid: np.ndarray, n_per_class: int) -> None:
    """Accuracies over α and γ: grey where the optimum is zero, boxed where the paper recommends."""
    alphas, gammas = published.ALPHAS, published.GAMMAS
    collapsed = np.array(alphas)[:, None] >= np.minimum(gammas, np.sqrt(n_per_class))
    ax.imshow(collapsed, cmap="Greys", vmin=0, vmax=4, origin="lower", aspect="auto")
    for (row, column), accuracy in np.ndenumerate(grid):
        ax.text(column, row, f"{accuracy:.1f}", ha="center", va="center", size=9)
    ranges = published.RECOMMENDED
    corner = gammas.index(ranges["gamma"][0]) - 0.5, alphas.index(ranges["alpha"][0]) - 0.5
    ax.add_patch(Rectangle(corner, 2, 2, fill=False, color="C3", linewidth=2, clip_on=False))
    ax.set_xticks(range(len(gammas)), [f"{gamma:g}" for gamma in gammas])
    ax.set_yticks(range(len(alphas)), [f"{alpha:g}" for alpha in alphas])
    ax.set(xlabel="γ    (grey: the optimum is zero; red: the paper's range)", ylabel="α")


def _save(figure: Any, path: Path) -> None:
    figure.savefig(path, dpi=85)
    with Image.open(path) as image:  # A palette makes the file a third of the size.
        image.convert("RGB").quantize(64).save(path)
    plt.close(figure)


def _print_accuracies(runs: Runs, methods: list[str]) -> None:
    print_header("Method", *_paired_header(runs))
    for method in methods:
        cells = []
        for name, results in runs.items():
            scores = [result[method] for result in results if method in result]
            cells.append(f"{np.mean(scores):.2f} ± {np.std(scores):.2f}" if scores else "")
            cells.append(published.ACCURACY[name].get(method) or "")
        print_row(method, cells)


def _print_weights(runs: Runs) -> None:
    columns = []
    for name, results in runs.items():
        spec, ours = published.SETS[name], np.mean([result["weights"] for result in results], 0)
        columns.append([f"{view} {mine:.3f}" for view, mine in zip(spec.views, ours, strict=True)])
        columns.append(spec.weights)
    print_header("View", *_paired_header(runs))
    for k, cells in enumerate(zip_longest(*columns, fillvalue=""), 1):
        print_row(f"V{k}", cells, 3)


def _print_leads(runs: Runs) -> None:
    print_header("Over", *runs)
    for rival in ("LDA (all)", "FLR", "ADR", "LWDR-s", "LWDR-t", "LWDR (top 3)"):
        cells = []
        for results in runs.values():
            leads = [result["LWDR"] - result[rival] for result in results]
            error = np.std(leads) / np.sqrt(max(len(leads) - 1, 1))
            cells.append(f"{np.mean(leads):+.2f} ± {error:.2f}")
        print_row(rival, cells)


def _paired_header(runs: Runs) -> list[str]:
    return [title for name in runs for title in (name, "Published")]
