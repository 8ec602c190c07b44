"""Rebuild Tables 2 to 4 and Figures 3 and 4 of the LWDR paper, beside the published figures."""

import argparse
import io
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from joblib import Memory
from sklearn.utils import Bunch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bench.paper import experiments, published, report
from viewfold.model_selection import PerClassSplit

FIGURE_SPLITS = 3


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.paper", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the MAT-files, or subfolders that do")
    parser.add_argument("--out", type=Path, default=Path("build/paper"), help="for the results")
    parser.add_argument("--splits", type=int, default=20, help="the paper uses 20")
    parser.add_argument("--sets", nargs="+", choices=published.SETS, default=published.SETS)
    parser.add_argument("--cache", type=Path, help="keep finished splits here, to resume a run")
    args = parser.parse_args(arguments)

    sets: dict[str, Bunch] = {}
    for name in args.sets:
        try:
            data = experiments.load(args.folder, name)
        except ValueError as error:
            parser.error(str(error))
        if data is None:
            print(f"Skipping {name}: no {published.SETS[name].files[0]}.mat.", file=sys.stderr)
        else:
            sets[name] = data
    if not sets:
        parser.error(f"{args.folder} holds none of the paper's data sets.")

    def run(experiment: Callable[[experiments.Split], Any], n_splits: int) -> report.Runs:
        cached = Memory(args.cache, verbose=0).cache(experiment)
        runs = {}
        for name, data in sets.items():
            cv = PerClassSplit(published.SETS[name].n_per_class, n_splits=n_splits, random_state=0)
            splits = tqdm(list(cv.split(data.data, data.target)), f"{name} {experiment.__name__}")
            runs[name] = [cached(experiments.make_split(data, *rows)) for rows in splits]
        return runs

    with threadpool_limits(1):  # The matrices are small, and the thread pools would fight.
        accuracies = run(experiments.tables, args.splits)
        grids = run(experiments.sensitivity, min(FIGURE_SPLITS, args.splits))
        curves = {name: first for name, (first,) in run(experiments.convergence, 1).items()}

    args.out.mkdir(parents=True, exist_ok=True)
    with redirect_stdout(io.StringIO()) as printed:
        report.print_tables(accuracies)
        report.print_convergence(curves)
    text = printed.getvalue().lstrip()
    (args.out / "lwdr-tables.md").write_text(text, encoding="utf-8")
    report.draw_sensitivity(grids, args.out / "lwdr-sensitivity.png")
    report.draw_convergence(curves, args.out / "lwdr-convergence.png")
    print(f"{text}\nThe tables and both figures are in {args.out}.")


if __name__ == "__main__":
    main()
