"""The figures that Zhang and Li (2021, CC BY 4.0) report, with accuracies in percent."""

from typing import NamedTuple


class PaperSet(NamedTuple):
    files: tuple[str, ...]  # Names to look for, without ".mat".
    n_per_class: int
    n_classes: int
    views: dict[str, int]  # Table 1: names and widths.
    weights: tuple[float, ...]  # Table 3.


SETS = {
    "Handwritten": PaperSet(
        ("Handwritten",),
        10,
        10,
        {"PIX": 240, "FOU": 76, "FAC": 216, "ZER": 47, "KAR": 64, "MOR": 6},
        (0.3516, 0.2207, 0.0843, 0.1007, 0.2378, 0.0050),
    ),
    "Caltech101": PaperSet(
        ("Caltech101-20", "Caltech101"),
        10,
        20,
        {"Gabor": 48, "WM": 40, "CENTRIST": 254, "HOG": 1984, "GIST": 512, "LBP": 928},
        (0.0324, 0.0476, 0.0707, 0.4613, 0.2085, 0.1795),
    ),
    "PIE": PaperSet(
        ("PIE5pose",),
        5,
        68,
        dict.fromkeys(["P5", "P7", "P9", "P27", "P29"], 1024),
        (0.1946, 0.1990, 0.2118, 0.1965, 0.1981),
    ),
    "AwA": PaperSet(
        ("AwA",),
        20,
        50,
        {"GCH": 2688, "LSS": 2000, "PHOG": 252, "RGSIFT": 2000, "SIFT": 2000, "SURF": 2000},
        (0.2140, 0.2014, 0.0612, 0.1896, 0.1075, 0.2263),
    ),
}

# Tables 2 and 4, in the order of SETS.
_ROWS = {
    "SV1": ("82.47 ± 2.96", "52.59 ± 4.61", "88.40 ± 1.62", "4.29 ± 0.33"),
    "SV2": ("40.82 ± 4.59", "44.68 ± 4.62", "88.75 ± 1.27", "5.22 ± 0.39"),
    "SV3": ("87.49 ± 2.42", "33.45 ± 3.42", "88.20 ± 1.38", "3.87 ± 0.38"),
    "SV4": ("60.13 ± 4.07", "79.74 ± 2.26", "87.45 ± 1.21", "7.47 ± 0.49"),
    "SV5": ("73.41 ± 3.62", "76.30 ± 1.83", "86.31 ± 1.41", "4.29 ± 0.46"),
    "SV6": ("61.99 ± 1.84", "81.49 ± 1.86", None, "7.99 ± 0.42"),
    "LDA (all)": ("91.22 ± 0.87", "90.16 ± 0.69", "91.88 ± 0.77", "14.59 ± 0.66"),
    "LDA (top 3)": ("91.30 ± 1.47", "89.79 ± 1.77", "92.17 ± 1.07", "14.93 ± 0.53"),
    "FLR": ("93.44 ± 0.86", "91.88 ± 0.96", "92.03 ± 0.89", "16.07 ± 0.73"),
    "FLR (top 3)": ("93.95 ± 0.65", "92.23 ± 1.06", "93.14 ± 1.45", "16.47 ± 0.82"),
    "ADR": ("93.93 ± 0.70", "92.42 ± 0.77", "92.58 ± 0.86", "17.33 ± 0.37"),
    "ADR (top 3)": ("94.42 ± 0.55", "93.98 ± 1.62", "93.43 ± 0.97", "18.09 ± 0.65"),
    "LWDR": ("94.15 ± 0.88", "94.79 ± 0.68", "93.35 ± 0.54", "17.97 ± 0.89"),
    "LWDR (top 3)": ("95.17 ± 0.52", "94.98 ± 0.61", "94.02 ± 0.74", "18.33 ± 0.63"),
    "LWDR-s": ("92.85", "93.12", "92.16", "15.43"),
    "LWDR-t": ("93.12", "93.87", "92.94", "17.04"),
}
ACCURACY = {name: {row: cells[k] for row, cells in _ROWS.items()} for k, name in enumerate(SETS)}

# Figure 3's candidates, and the ranges that the paper recommends.
ALPHAS = GAMMAS = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
BETAS = ALPHAS[:-1]
RECOMMENDED = {"alpha": (1e-2, 1e-1), "gamma": (1e-3, 1e-2), "beta": (1e-2, 1.0)}
CLAIMED_ITERATIONS = 20
