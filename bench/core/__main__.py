"""Times fits with each of the core's own building blocks, and with a library in its place.

    python -m bench.core [PART...]

Each stand-in replaces one source file of the core, in a build of its own under build/bench.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.metrics import adjusted_rand_score

from bench.common.table import print_header, print_row
from bench.common.timing import start
from bench.core.fits import FITS
from viewfold._runtime.native import VARIANT

ROOT = Path(__file__).resolve().parents[2]
BUILDS = ROOT / "build" / "bench"


class Trial(NamedTuple):
    title: str
    stand_in: str
    fits: list[str]  # how their names start
    threads: tuple[int, ...] = (1, 2)


TRIALS = {
    "products": Trial(
        "Product kernel, Eigen's product",
        "products.cpp",
        ["LWDR 200×", "LWDR 340×", "LWDR 1,500×", "LRCF 2,000×"],
    ),
    "cholesky": Trial(
        "Cholesky, Eigen's LLT",
        "cholesky.cpp",
        ["LWDR 100×", "LWDR 340×", "LWDR 600×", "LWDR 1,500×", "LWDRCV"],
    ),
    "batch": Trial(
        "Batched eigensolver, Eigen's",
        "eigen_batch.cpp",
        ["LWDR 200×", "LWDR 600×", "LWDR 1,200×"],
    ),
    "multilevel": Trial(
        "Multilevel eigensolver, SciPy's eigsh",
        "spectrum.cpp",
        ["LRCF 2,000×", "LRCF 10,000×", "LRCF 30,000×2"],
    ),
    "scheduler": Trial(
        "Scheduler, `omp parallel for`",
        "parallel.cpp",
        ["LWDR 200×", "LWDR 600×", "LWDR 1,500×", "LWDR 400×", "LRCF 2,000×"],
        threads=(2,),
    ),
}


def build(name: str, stand_in: Path | None = None) -> Path:
    """Install the checkout into a folder of its own. All builds share their object files."""
    settings = {
        "build-dir": BUILDS / "objects",
        "cmake.define.VIEWFOLD_VARIANTS": VARIANT,
        "cmake.define.VIEWFOLD_UNITY": "OFF",
        "cmake.define.VIEWFOLD_STAND_IN": stand_in or "",
    }
    options = [f"--config-settings={key}={value}" for key, value in settings.items()]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
    subprocess.run([*pip, "--target", BUILDS / name, *options, ROOT], check=True)
    return BUILDS / name


def measure(folder: Path, names: list[str], threads: tuple[int, ...]) -> dict[str, Any]:
    """Time the fits in a new process, which imports the build in this folder."""
    path = folder / "times.json"
    command = [sys.executable, "-m", "bench.core.fits", path, json.dumps(threads), *names]
    subprocess.run(command, check=True, cwd=ROOT, env={**os.environ, "PYTHONPATH": str(folder)})
    results = json.loads(path.read_text())
    if not Path(results["package"]).is_relative_to(folder):
        sys.exit("An editable install of viewfold hides these builds. Use `pip install .` instead.")
    return results["fits"]


def compare(trial: Trial, ours: Path, theirs: Path) -> None:
    names = [name for name in FITS if name.startswith(tuple(trial.fits))]
    own, other = (measure(folder, names, trial.threads) for folder in (ours, theirs))
    for name in names:
        agreement = adjusted_rand_score(own[name]["labels"], other[name]["labels"])
        times = zip(trial.threads, own[name]["seconds"], other[name]["seconds"], strict=True)
        for threads, mine, library in times:
            cells = [1e3 * mine, 1e3 * library, f"{library / mine:.2f}", f"{agreement:.2f}"]
            print_row(trial.title, [name, str(threads), *cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(TRIALS)}; all by default")
    parts = parser.parse_args().parts or list(TRIALS)
    if unknown := set(parts) - set(TRIALS):
        parser.error(f"unknown parts {sorted(unknown)}; choose from {', '.join(TRIALS)}")
    start()
    ours = build("ours")
    stand_ins = Path(__file__).resolve().with_name("stand_ins")
    theirs = {part: build(part, stand_ins / TRIALS[part].stand_in) for part in parts}
    print_header("Part, stand-in", "Fit", "Threads", "Ours, ms", "Stand-in, ms", "Gain", "ARI")
    for part in parts:
        compare(TRIALS[part], ours, theirs[part])


if __name__ == "__main__":
    main()
