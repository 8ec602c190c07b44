"""How the core lives in a process: threads, forks, signals, memory and variants."""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library
from itertools import starmap

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import viewfold
from viewfold import LRCCF, LRCF, LWDR, LWDRCV
from viewfold._runtime.native import RUNNABLE_VARIANTS, VARIANT, core

from .lwdr.problems import assert_close, make_views

pytestmark = pytest.mark.process
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, rlimits or /proc")


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )


def threaded_fit(_=None):
    X, y, widths = make_views((100,) * 4, (300, 400))
    models = LWDR(widths, n_threads=2), LRCF(4, random_state=0, n_threads=2)
    return np.hstack([model.fit(X, y).transform(X) for model in models])


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_fit():
    wanted = threaded_fit()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_array_equal(pool.map_async(threaded_fit, range(2)).get(60), [wanted] * 2)
    assert_array_equal(threaded_fit(), wanted)


# Other OpenMP runtimes to load first, such as LLVM's, or a libgomp from before GCC 9.
RUNTIMES = [find_library("omp"), *os.environ.get("VIEWFOLD_OTHER_OPENMP", "").split(os.pathsep)]


@linux_only
@pytest.mark.parametrize("runtime", list(filter(None, RUNTIMES)))
def test_a_forked_child_can_fit_under_another_runtime(runtime):
    code = f"""
import ctypes
ctypes.CDLL({runtime!r}, ctypes.RTLD_GLOBAL)
import multiprocessing, numpy as np, viewfold
X, y = np.random.rand(900, 900), np.arange(900) % 3
def fit(_=None):
    return viewfold.LWDR(n_threads=2).fit(X, y).coef_
wanted = fit()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(np.array_equal([*pool.map_async(fit, range(2)).get(30), fit()], [wanted] * 3))
"""
    assert python(code).stdout.strip() == "True"


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("rows", [60, 1500], ids=["short calls", "one long call"])
def test_python_exits_cleanly_while_a_daemon_thread_is_in_the_core(rows, verbose):
    code = f"""
import threading, time, warnings, numpy as np, viewfold
warnings.simplefilter("ignore")
X, y = np.random.rand({rows}, 1500), np.arange({rows}) % 3
def work():
    while True:
        viewfold.LWDR(tol=0, max_iter={rows} // 10, verbose={verbose}).fit(X, y)
threading.Thread(target=work, daemon=True).start()
class Slow:  # gives the thread time to ask for the GIL while Python shuts down
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
time.slow = Slow()
time.sleep(0.5)
"""
    done = python(code)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(core.openmp_threads() < 2, reason="has one thread anyway")
def test_the_default_threads_follow_the_cpus_that_joblib_allows():
    code = "import viewfold; viewfold.show_config()"
    environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
    command, environment["LOKY_MAX_CPU_COUNT"] = [sys.executable, "-c", code], "1"
    assert "threads: 1\n" in subprocess.check_output(command, env=environment, text=True)
    assert "threads: 3\n" in python(code, LOKY_MAX_CPU_COUNT="1", OMP_NUM_THREADS="3").stdout


def test_fits_on_several_python_threads():
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(threaded_fit, range(8))), [threaded_fit()] * 8)


@linux_only
@pytest.mark.skipif(not core.openmp_threads(), reason="built without OpenMP")
def test_threadpoolctl_limits_the_threads_that_start():
    code = """
import numpy as np, psutil, threadpoolctl, viewfold
X, y, process = np.random.rand(600, 900), np.arange(600) % 3, psutil.Process()
for limit in (1, 3):
    with threadpoolctl.threadpool_limits(limit, "openmp"):
        before = process.num_threads()
        viewfold.LWDR().fit(X, y)
        print(process.num_threads() - before)
"""
    assert python(code).stdout.split() == ["0", "2"]


def long_call(phase):
    """A call that spends seconds in one function of the core."""
    rng = np.random.default_rng(0)
    shape, classes, params = {
        "sample_grams": ((7000, 9000), 2, {}),
        "solve_in_sample_space": (
            (1500, 1600),
            10,
            {"tol": 0, "max_iter": 10**6, "solver": "admm", "beta": 1e-3, "alpha": 1e-3},
        ),
        "solve_in_feature_space": ((6000, 200), 300, {"tol": 0, "max_iter": 10**6}),
        "reduce_strata": ((24_000, 2500), 2, {}),
        "class_scores": ((20_000, 5), 80, {"n_neighbors": 16}),
    }[phase]
    X, y = rng.random(shape, np.float32).astype(float), np.arange(shape[0]) % classes
    model = LWDR(scaling=None, **params)
    if phase == "class_scores":
        new = rng.random((400_000, 5))
        return model.fit(X, y), lambda: model.predict(new)
    return model, lambda: model.fit(X, y)


@pytest.fixture
def ctrl_c_is_heard():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@linux_only
@pytest.mark.usefixtures("ctrl_c_is_heard")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "phase",
    [
        "sample_grams",
        "solve_in_sample_space",
        "solve_in_feature_space",
        "reduce_strata",
        "class_scores",
    ],
)
def test_ctrl_c_stops_each_long_phase(phase, threads, monkeypatch):
    model, call = long_call(phase)
    before = set(vars(model.set_params(n_threads=threads)))
    original, finished = getattr(core, phase), []

    def watched(*args):
        # The timer can run only if the GIL is released. A result would reach the list from C,
        # before Python saw the signal, so the list stays empty only if the core itself stopped.
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        finished.extend(starmap(original, [args]))
        time.sleep(5)

    monkeypatch.setattr(core, phase, watched)
    with pytest.raises(KeyboardInterrupt):
        call()
    assert not finished
    assert set(vars(model)) == before


@pytest.mark.parametrize(
    "model", [LWDR([4, 6, 3]), LWDR([4, 6, 3], kernel="rbf"), LRCF(3), LRCCF()], ids=repr
)
def test_memory_is_steady_over_a_thousand_fits(model):
    X, y, _ = make_views((20, 20, 20), signal=3)
    usage = []
    for count in (100, 1000):
        for i in range(count):
            model.fit(X if i % 4 else sparse.csr_array(X), y).predict(X)
        gc.collect()
        usage.append(psutil.Process().memory_info().rss)
    assert usage[1] - usage[0] < 1e6


@pytest.mark.parametrize("variant", [name for name in RUNNABLE_VARIANTS if name != VARIANT])
def test_a_model_opens_on_another_variant(variant, tmp_path):
    X, y, widths = make_views((30, 30, 30), signal=3)
    models = [each.fit(X, y) for each in (LWDR(widths), LWDRCV(widths), LRCF(3), LRCCF())]
    path = tmp_path / "models.pickle"
    path.write_bytes(pickle.dumps((models, X)))
    code = f"""
import pathlib, pickle, viewfold
path = pathlib.Path({str(path)!r})
models, X = pickle.loads(path.read_bytes())
path.write_bytes(pickle.dumps([model.transform(X) for model in models]))
viewfold.show_config()
"""
    assert f"variant: {variant} " in python(code, VIEWFOLD_VARIANT=variant).stdout
    for model, found in zip(models, pickle.loads(path.read_bytes()), strict=True):
        assert_close(found, model.transform(X), 1e-9)


def test_an_unknown_variant_is_refused():
    assert (
        "Set VIEWFOLD_VARIANT to one of these"
        in python("import viewfold", VIEWFOLD_VARIANT="neon9").stderr
    )


def test_show_config(capsys):
    viewfold.show_config()
    shown = capsys.readouterr().out
    assert all(
        part in shown for part in (f"variant: {VARIANT}", "threads: ", f"numpy: {np.__version__}")
    )
