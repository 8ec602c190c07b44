import copy
import pickle
from pathlib import Path

import numpy as np
from scipy import sparse

from tests.lwdr.problems import TIGHT, make_views
from tests.saved import answers
from viewfold import LRCCF, LRCF, LWDR, LWDRCV
from viewfold._saving import FORMAT

X, y, widths = make_views((30, 6, 6), signal=2)
names = np.array(["a", "b", "c"])[y]
few = np.where(np.arange(len(y)) % 2, y, -1)
models = {
    "LWDR": LWDR(widths, class_weight="balanced", **TIGHT).fit(X, names),
    "LWDR-streamed": LWDR(widths, **TIGHT).partial_fit(X, y),
    "LWDR-kernel": LWDR(widths, kernel={"view1": "rbf"}, **TIGHT).fit(sparse.csr_array(X), y),
    "LWDRCV": LWDRCV(widths, alphas=[0.1], betas=[0.1], **TIGHT).fit(X, y),
    "LRCF": LRCF(3, views=widths, random_state=0).fit(X),
    "LRCF-kernel": LRCF(3, kernel="rbf", random_state=0).fit(X),
    "LRCCF": LRCCF(random_state=0).fit(X, few),
}
new = X[:6] + 0.1
for name, model in models.items():
    path = Path(__file__).with_name(f"format{FORMAT}-{name}.pickle")
    with path.open("xb") as file:  # never over an older one
        pickle.dump((model, new, answers(copy.deepcopy(model), new)), file, protocol=4)
