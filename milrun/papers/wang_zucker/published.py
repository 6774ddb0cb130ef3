"""The figures printed in Wang & Zucker (2000). They are only ever shown as published."""

from typing import NamedTuple

DATA_SETS = {"musk1": "Musk1", "musk2": "Musk2"}

# Tables 1 and 8. For each K, from K positive neighbours down to none: (positive bags, negative bags).
NEIGHBOURS = {
    "musk1": {
        1: [(41, 9), (6, 36)],
        2: [(41, 3), (5, 15), (1, 27)],
        3: [(40, 2), (5, 13), (2, 9), (0, 21)],
        4: [(35, 2), (10, 9), (1, 12), (1, 8), (0, 14)],
        5: [(25, 1), (18, 6), (3, 11), (1, 9), (0, 10), (0, 8)],
    },
    "musk2": {
        1: [(32, 19), (7, 44)],
        2: [(28, 7), (8, 25), (3, 31)],
        3: [(23, 3), (13, 19), (2, 19), (1, 22)],
        4: [(18, 2), (18, 13), (1, 13), (1, 21), (1, 14)],
        5: [(15, 1), (14, 11), (8, 10), (1, 18), (1, 12), (0, 11)],
    },
}

# Table 4: Musk1, Musk2.
CHARACTERISTICS = {
    "bags": (92, 102),
    "positive bags": (47, 39),
    "negative bags": (45, 63),
    "instances per bag": (5.2, 64.7),
    "instances per positive bag": (4.4, 26.1),
    "instances per negative bag": (6.0, 88.6),
}

# Table 5, for K = 1 to 5.
BAYESIAN = {
    ("musk1", "minHD"): (83.7, 90.2, 90.2, 85.9, 89.1),
    ("musk1", "maxHD"): (82.6, 82.6, 81.5, 78.3, 78.3),
    ("musk2", "minHD"): (74.5, 82.4, 81.4, 82.4, 78.4),
    ("musk2", "maxHD"): (75.5, 85.3, 66.7, 79.4, 65.7),
}

# Table 6, for R = 0 to 4.
CITATION = {
    ("musk1", "minHD"): (84.8, 87.0, 92.4, 92.4, 83.7),
    ("musk1", "maxHD"): (78.3, 84.8, 84.8, 84.8, 83.7),
    ("musk2", "minHD"): (83.3, 78.4, 86.3, 83.3, 83.3),
    ("musk2", "maxHD"): (84.3, 80.4, 85.3, 82.4, 79.4),
}


class System(NamedTuple):
    name: str
    accuracies: tuple[float | None, float]  # Musk1, Musk2.
    protocol: str


# Table 7. The paper gives no protocol for the last four: theirs are as usually reported.
SYSTEMS = {
    "apr": System("Iterated-discrim APR", (92.4, 89.2), "10-fold"),
    "citation-knn": System("Citation-KNN", (92.4, 86.3), "leave-one-out"),
    "bayesian-knn": System("Bayesian-KNN", (90.2, 82.4), "leave-one-out"),
    "diverse-density": System("Diverse Density", (88.9, 82.5), "10% held out"),
    "relic": System("RELIC", (83.7, 87.3), "10-fold"),
    "multinst": System("MULTINST", (76.7, 84.0), "10-fold"),
    "tilde": System("TILDE", (None, 79.4), "10-fold"),
}
