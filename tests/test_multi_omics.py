"""The worked example, run as a user runs it, and its reader of tables."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from examples.omics_tables import read_folder

SCRIPT = Path(__file__).parents[1] / "examples" / "multi_omics.py"
rng = np.random.default_rng(0)
keys = pd.Index([f"{k:03d}" for k in range(45)], name="sample")
y = pd.Series(["$x$", "_a", "здоров"] * 15, keys, name="state")
rna = pd.DataFrame(4 * np.eye(3)[np.arange(45) % 3] + rng.normal(size=(45, 3)), keys).add_prefix(
    "g"
)
noise = pd.DataFrame(rng.normal(size=(45, 8)), keys).add_prefix("n")


@pytest.fixture
def folder(tmp_path):
    y.to_csv(tmp_path / "labels.csv")
    rna[::-1].to_csv(tmp_path / "rna.csv")
    noise[5:].to_csv(tmp_path / "noise.tsv", sep="\t")
    return tmp_path


def run(*arguments):
    command = [sys.executable, "-X", "utf8", SCRIPT, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def summary(output, view):
    return [float(x) for x in output.split(f"\n{view} ")[1].splitlines()[0].split()]


def test_the_example_finds_the_assay_that_matters(folder):
    result = run(folder, "--out", folder)
    assert result.returncode == 0, result.stderr
    assert summary(result.stdout, "noise")[:2] == [8, 40]
    assert abs(summary(result.stdout, "noise")[3]) < 0.05
    assert summary(result.stdout, "rna")[3] > 0.4
    assert (folder / "multi_omics.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "write",
    [
        lambda path: rna.to_csv(path, encoding="utf-8-sig", lineterminator="\r\n"),
        lambda path: rna.to_csv(path, sep=";", decimal=","),
        lambda path: rna.to_csv(path, sep="\t", encoding="utf-16"),
        lambda path: rna.to_csv(path, index_label=False),
        lambda path: rna.T.to_csv(path),
        lambda path: rna.reset_index().iloc[:, ::-1].to_csv(path, index=False),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(folder, write):
    write(folder / "rna.csv")
    assays, labels = read_folder(folder)
    assert labels.to_dict() == y.to_dict()
    np.testing.assert_allclose(assays["rna"].loc[keys, rna.columns], rna)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("rna.csv", "sample,g\n000,1\n001,<0.5\n", "'<0.5'.*sample '001' in column 'g'"),
        ("rna.csv", "sample;g\n000;1.234,5\n", "'1.234,5', which is not a number"),
        ("rna.csv", "sample,g\n0,1\n1,2\n", "none of the labels' samples"),
        ("rna.csv", "sample,g\n000,1\n000,2\n", "twice"),
        ("labels.csv", "state\na\nb\n", "give the labels them too"),
        ("labels.csv", "sample,state\n000,Ill\n001,ill\n002,well\n", "two ways"),
        ("labels.csv", "sample,state,sex\n000,a,f\n001,b,m\n", "--column"),
    ],
)
def test_a_doubtful_table_is_refused(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_folder(folder)


@pytest.mark.parametrize(
    ("name", "labels", "shapes"),
    [("ROSMAP", "labels", [(351, 200)] * 3), ("Nutrimouse", "diet", [(40, 120), (40, 21)])],
)
def test_the_public_tables_are_read(data_dir, name, labels, shapes):
    assays, _ = read_folder(data_dir / "tables" / name, labels)
    assert [table.shape for table in assays.values()] == shapes
