"""Saves the fixtures that the current format lacks. It never writes over an older one."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel

from tests.concepts.problems import documents
from tests.lwdr.problems import TIGHT, make_views
from tests.saved import answers
from viewfold import LRCCF, LRCF, LWDR, LWDRCV
from viewfold._saving.state import FORMAT

X, y, widths = make_views((30, 6, 6), signal=2)
new, names = X[:6] + 0.1, np.array(["a", "b", "c"])[y]
few = np.where(np.arange(len(y)) % 2, y, -1)

frame = pd.DataFrame(X, columns=[*"abcd", *(f"gène {j}" for j in range(9))])
by_name = {"genes": "gène", "clinic": list("dcba")}
new_frame = dict(zip(frame.columns, new.T.copy(), strict=True))

gappy = X.copy()
gappy[::5, :4] = gappy[1::7, 10:] = np.nan
dirty = X.copy()
dirty[1, 5], dirty[2, 11] = np.nan, -9999
tall, tall_y, tall_widths = make_views((300, 120, 5), (4, 10), signal=2)
tall *= np.random.default_rng(0).lognormal(0, 1, (len(tall), 1))
words, _ = documents(45, 200)
mixed = sparse.hstack([words, X[np.arange(45) % 42, :3]], format="csr")

fixtures = {
    "LWDR": (LWDR(widths, class_weight="balanced", **TIGHT).fit(X, names), new),
    "LWDR-streamed": (LWDR(widths, **TIGHT).partial_fit(X, y), new),
    "LWDR-kernel": (
        LWDR(widths, kernel={"view1": "rbf"}, **TIGHT).fit(sparse.csr_array(X), y),
        new,
    ),
    "LWDR-own-kernel": (
        LWDR(widths, kernel=["rbf", "linear", laplacian_kernel], **TIGHT).fit(gappy, y),
        new,
    ),
    "LWDR-rare-columns": (
        LWDR([4, 196], kernel="rbf", scaling="pareto", **TIGHT).fit(words, np.arange(45) % 3),
        words[:6].toarray() + np.eye(6, 200),
    ),
    "LWDR-frame": (LWDR(by_name, **TIGHT).fit(frame, pd.Series(names)), new_frame),
    "LWDR-float32": (LWDR(widths).fit(X.astype(np.float32), y), new.astype(np.float32)),
    "LWDR-missing-views": (LWDR(widths, keep_rows=True, **TIGHT).fit(gappy, y, 1 + y / 2), new),
    "LWDR-reduced": (LWDR(tall_widths, **TIGHT).fit(tall, tall_y), tall[:6] + 0.1),
    "LWDR-reduced-stream": (
        LWDR(tall_widths, **TIGHT).partial_fit(tall, tall_y, classes=range(4)),
        tall[:6] + 0.1,
    ),
    "LWDR-paper-rule": (
        LWDR(widths, scaling=None, fit_intercept=False, n_neighbors=1, **TIGHT).fit(X, y),
        new,
    ),
    "LWDR-repaired": (
        LWDR(widths, scaling=["standard", "cosine", "standard"]).fit(dirty, y),
        dirty[:6],
    ),
    "LWDR-signature": (LWDR(widths, n_features_to_select=5).fit(gappy, y), new),
    "LWDR-landmarks": (
        LWDR(tall_widths, kernel="rbf", kernel_params={"roots": True}, n_landmarks=9).fit(
            np.abs(tall), tall_y
        ),
        tall[:6],
    ),
    "LWDRCV": (LWDRCV(widths, alphas=[0.1], betas=[0.1], **TIGHT).fit(X, y), new),
    "LRCF": (LRCF(3, views=widths, random_state=0).fit(X), new),
    "LRCF-kernel": (LRCF(3, kernel="rbf", random_state=0).fit(X), new),
    "LRCF-precomputed": (LRCF(3, kernel="precomputed", random_state=0).fit(X @ X.T), new @ X.T),
    "LRCF-sparse": (LRCF(3, random_state=0).fit(words), words[:6].toarray() + np.eye(6, 200)),
    "LRCF-sparse-views": (LRCF(3, views=[200, 3], random_state=0).fit(mixed), mixed[:6].toarray()),
    "LRCF-frame": (LRCF(3, views=by_name, scaling="cosine", random_state=0).fit(frame), new_frame),
    "LRCF-float32": (
        LRCF(3, init="random", random_state=0).fit(X.astype(np.float32)),
        new.astype(np.float32),
    ),
    "LRCF-gaps": (LRCF(3, views=widths, random_state=0).fit(gappy), gappy[:6]),
    "LRCCF": (LRCCF(random_state=0).fit(X, few), new),
    "LRCCF-text": (LRCCF(random_state=0).fit(X, np.where(few < 0, None, names)), new),
}
for name, (model, rows) in fixtures.items():
    path = Path(__file__).with_name(f"format{FORMAT}-{name}.pickle")
    if not path.exists():
        path.write_bytes(pickle.dumps((model, rows, answers(copy.deepcopy(model), rows)), 4))
