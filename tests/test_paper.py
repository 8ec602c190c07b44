"""The command that rebuilds the LWDR paper's results."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from bench.paper import experiments, published
from bench.paper.__main__ import main
from viewfold.model_selection import PerClassSplit


def splits(data, count):
    rows = PerClassSplit(10, n_splits=count, random_state=0).split(data.data, data.target)
    return [experiments.make_split(data, train, test) for train, test in rows]


def test_algorithm_1_reaches_the_published_accuracy_at_the_papers_settings(data_dir):
    scores = [
        experiments.scaled(raw).accuracy(
            experiments.algorithm_1(raw.widths, **experiments.PAPER_POINT)
        )
        for raw in splits(experiments.load(data_dir, "Handwritten"), 20)
    ]
    assert np.mean(scores) >= 94.15


def test_no_choice_depends_on_the_test_rows(data_dir):
    (raw,) = splits(experiments.load(data_dir, "Handwritten"), 1)
    other = replace(raw, test=[view[:5] ** 2 for view in raw.test], y_test=np.zeros(5, int))
    weights = (experiments.tables(split)["weights"] for split in (raw, other))
    np.testing.assert_array_equal(*weights)


def test_a_supplied_file_gets_every_table_and_figure(tmp_path, monkeypatch, capsys):
    # A small stand-in for AwA: too many samples a class, and the last view is noise.
    spec = published.PaperSet(("AwA",), 6, 3, dict.fromkeys("abcd", 4), (0.25,) * 4)
    monkeypatch.setitem(published.SETS, "AwA", spec)
    y = np.arange(300) % 3
    noise = np.random.default_rng(0).normal(size=(4, 300, 4))
    views = {f"X{k}": noise[k] + (k < 3) * 20 * np.eye(4)[y] for k in range(4)}
    savemat(tmp_path / "AwA.mat", views | {"Y": y})
    data = experiments.load(tmp_path, "AwA")
    assert np.bincount(data.target).tolist() == [80] * 3
    assert experiments.top_three(splits(data, 1)[0]) == [0, 1, 2]

    main([str(tmp_path), "--splits", "1", "--out", str(tmp_path)])
    assert "| LWDR | 100.00 ± 0.00 | 17.97 ± 0.89 |" in capsys.readouterr().out
    assert len(list(tmp_path.glob("lwdr-*"))) == 3


def test_a_file_that_is_not_the_papers_is_refused(tmp_path):
    savemat(tmp_path / "Caltech101.mat", {"X": np.ones((9, 4)), "Y": np.arange(9) % 3})
    with pytest.raises(ValueError, match="3 classes and views of"):
        experiments.load(tmp_path, "Caltech101")
