"""The code that readers copy: the manual's Python blocks, the docstrings and the examples."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import viewfold
from viewfold import datasets, metrics, model_selection

pytestmark = pytest.mark.process
ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


def run(folder, *arguments):
    environment = os.environ | {"MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert "ConvergenceWarning" not in done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page, tmp_path):
    run(tmp_path, "-c", "\n".join(BLOCK.findall(page.read_text("utf-8"))))


def test_docstring_examples():
    public = [
        getattr(module, name)
        for module in (viewfold, datasets, metrics, model_selection)
        for name in module.__all__
    ]
    runner, finder = doctest.DocTestRunner(), doctest.DocTestFinder()
    for item in public:
        for example in finder.find(item) if callable(item) else []:
            runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


def test_the_readme_example_prints_accuracy_and_weights(tmp_path):
    output = run(tmp_path, ROOT / "examples" / "digits.py")
    assert float(re.search(r"unseen digits: ([\d.]+)%", output)[1]) > 90
    weights = re.findall(r"^\w+ +(\d\.\d\d) ", output, re.MULTILINE)
    assert sum(map(float, weights)) == pytest.approx(1, abs=0.02)
