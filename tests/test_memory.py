"""What cannot fit in memory is refused at once, with its cause."""

import subprocess
import sys

import pytest

from viewfold._runtime import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses rlimits and control groups")
GB = 10**9


@pytest.mark.parametrize(
    ("membership", "folder", "limit_file", "counts"),
    [
        ("0::/jobs/mine", "jobs", "memory.max", "anon {}\nfile {}\nshmem 0\n"),
        ("0::/", "", "memory.max", "anon {}\nfile {}\n"),
        (
            "5:cpu:/\n4:memory:/a/b",
            "memory/a",
            "memory.limit_in_bytes",
            "total_rss {}\ntotal_cache {}\n",
        ),
        (
            "4:memory:/docker/unseen",
            "memory",
            "memory.limit_in_bytes",
            "total_rss {}\ntotal_cache {}\n",
        ),
    ],
)
def test_a_limit_above_the_process_counts_and_cached_files_do_not(
    membership, folder, limit_file, counts, tmp_path, monkeypatch
):
    (tmp_path / "jobs" / "mine").mkdir(parents=True)
    (tmp_path / "jobs" / "mine" / "memory.max").write_text("max\n")
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / limit_file).write_text(f"{GB}\n")
    (tmp_path / folder / "memory.stat").write_text(counts.format(GB // 2, GB // 2))
    (tmp_path / "cgroup").write_text(membership)
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.fits_in_memory(GB * 4 // 10)
    assert not memory.fits_in_memory(GB * 6 // 10)


WORDS = (
    "sparse.random_array((1500, 2**20), density=2e-5, format='csr', random_state=default_rng(0))"
)


@pytest.mark.process
@pytest.mark.parametrize(
    ("model", "X", "n_classes", "outcome"),
    [
        ("LWDR(kernel='rbf')", "rand(200_000, 3)", 2, "fitted"),
        ("LWDR(kernel='rbf', n_landmarks=20_000)", "rand(20_000, 3)", 2, "4.8 GB.*n_landmarks"),
        ("LWDR(kernel='rbf')", "rand(100_000, 30)", 10, "table of 100,000.*n_landmarks"),
        ("LWDRCV([4] * 5, alphas=[0.1], betas=[0.1])", "rand(4800, 20)", 2, "fitted"),
        ("LWDR()", "sparse.eye_array(20_000, 30_000, format='csr')", 2, "TruncatedSVD"),
        ("LWDR()", "np.broadcast_to(1.0, (20_000, 10**6))", 2, "GB"),
        ("LWDR([10] * 1000)", "rand(400, 10_000)", 3, "1,000 views.*Join"),
        ("LWDR([1] * 3000)", "rand(5000, 3000)", 3, "3,000 views.*Join"),
        ("LRCF(3, views=[1] * 6000)", "rand(5000, 6000)", 3, "6,000 views.*Join"),
        ("LWDR()", "rand(6000, 50)", 2000, "2,000 classes.*fewer classes"),
        ("LRCCF()", "rand(6000, 50)", 2000, "2,000 clusters.*fewer clusters or classes"),
        ("LWDR()", WORDS, 300, "coefficients of 1,048,576 features"),
        ("LWDRCV()", WORDS, 300, "coefficients of 1,048,576 features"),
        ("LWDR()", WORDS, 10, "fitted"),
        ("LRCF(10)", WORDS, 10, "fitted"),
    ],
)
def test_under_a_cap_a_fit_ends_or_is_refused_with_its_cause(model, X, n_classes, outcome):
    code = f"""
import re, resource, numpy as np, psutil
from numpy.random import default_rng, rand
from scipy import sparse
from viewfold import *
LWDR().fit(rand(900, 900), np.arange(900) % 2)
X = {X}
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + {GB}, -1))
try:
    {model}.fit(X, np.arange(X.shape[0]) % {n_classes})
    found = "fitted"
except MemoryError as error:
    assert "more than the memory available" in (found := str(error)), found
assert re.search({outcome!r}, found), found
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
