"""The example and the benchmark commands, on data that needs no file."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from bench.concepts import papers, speed, suite
from tests.concepts.problems import blobs
from viewfold.metrics import clustering_accuracy

pytestmark = pytest.mark.process


def percentages(text):
    return np.array(re.findall(r"\d+\.\d", text), float)


def test_the_example_beats_kmeans_and_draws_its_concepts(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setattr(sys, "argv", ["", "--picture", str(tmp_path / "concepts.png")])
    runpy.run_path(
        Path(__file__).parents[2] / "examples" / "cluster_digits.py", run_name="__main__"
    )
    kmeans, alone, guided = percentages(capsys.readouterr().out)
    assert kmeans < alone < guided
    assert (tmp_path / "concepts.png").stat().st_size > 1000


def test_the_comparison_scores_every_method(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", ".", "--sets", "digits", "--seeds", "1"])
    papers.main()
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| digits")]
    scores = percentages(" ".join(rows))
    assert len(scores) == 2 * (3 + 5 + 5)
    assert scores.min() > 30


def test_the_timed_shapes_hold_clusters():
    case = speed.draw("small", 0)
    assert clustering_accuracy(case.y, case.fit().labels_) > 0.9


def test_the_suite_prints_each_table_beside_the_stored_peers(monkeypatch, capsys, tmp_path):
    for name in ("shapes-a", "tables-b"):
        savemat(
            tmp_path / f"{name}.mat", dict(zip("Xy", blobs(signed=False, spread=0.1), strict=True))
        )
    rows = [["set", "KMeans", *suite.PEERS], ["shapes-a", *["50"] * 7], ["tables-b", *["70"] * 7]]
    (tmp_path / "peers.csv").write_text("\n".join(map(",".join, rows)))
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "--seeds", "1"])
    suite.main()
    means = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| All (2)")]
    assert len(means) == len(suite.TABLES)
    assert percentages(means[0]).tolist() == [100, 100, *[60] * 7]
