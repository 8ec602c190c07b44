"""The worked example, run as a user runs it."""

import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.process
SCRIPT = Path(__file__).parents[1] / "examples" / "multi_omics.py"


def write_cohort(folder, signal):
    """The labels are sorted, so row numbers would give them away."""
    rng, keys = np.random.default_rng(0), pd.Index([f"P{k}" for k in range(90)], name="sample")
    y = np.arange(90) // 30
    mrna, mirna, protein = (pd.DataFrame(rng.normal(size=(90, 12)), keys) for _ in range(3))
    pd.Series(np.array(["$x$", "_a", "здоров"])[y], keys, name="subtype").to_csv(
        folder / "labels.csv"
    )
    (mrna + signal * np.eye(3, 12)[y])[::-1].to_csv(folder / "mrna.csv")
    mirna.to_csv(folder / "mirna.csv")
    protein.sample(70, random_state=0).to_csv(folder / "protein.csv")


def run(folder):
    command = [sys.executable, "-X", "utf8", SCRIPT]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)


def figure(result, name):
    assert result.returncode == 0, result.stderr
    return float(re.search(rf"^{name} +(-?[\d.]+)", result.stdout, re.MULTILINE)[1])


def test_the_example_finds_the_assay_that_matters(tmp_path):
    write_cohort(tmp_path, 4)
    result = run(tmp_path)
    assert figure(result, "Importance of mRNA") > 0.4
    assert abs(figure(result, "Importance of protein")) < 0.05
    assert pickle.loads((tmp_path / "signature.pickle").read_bytes()).support_[:3].all()
    assert (tmp_path / "multi_omics.png").read_bytes().startswith(b"\x89PNG")


def test_noise_scores_at_chance(tmp_path):
    write_cohort(tmp_path, 0)
    assert figure(run(tmp_path), "Signature") < 0.45


def test_row_numbers_are_not_taken_for_a_feature(tmp_path):
    write_cohort(tmp_path, 0)
    pd.read_csv(tmp_path / "mirna.csv").to_csv(tmp_path / "mirna.csv")
    assert "'Unnamed: 0'" in run(tmp_path).stderr


def test_it_reads_the_breast_cancer_cohort_as_it_stands(data_dir, tmp_path):
    shutil.copytree(data_dir / "tables" / "BreastTCGA", tmp_path, dirs_exist_ok=True)
    assert figure(run(tmp_path), "Signature") > 0.9
