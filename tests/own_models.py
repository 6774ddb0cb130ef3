"""A user's own estimator, which configs name as own_models:Centroid."""

import os
import time
from pathlib import Path

import numpy as np


class Centroid:
    """The class with the nearest mean. Each fit leaves a line in `log`, and may wait or fail as told."""

    def __init__(self, power=2, log=None, broken=False):
        self.power, self.log, self.broken = power, log, broken

    def fit(self, bags, labels):
        print("fitting")
        if self.broken:
            raise RuntimeError("the solver diverged")
        if self.log:
            self._report(Path(self.log))
        means = np.array([bag.mean(axis=0) for bag in bags])
        self.centres = np.array([means[labels == code].mean(axis=0) for code in np.unique(labels)])
        return self

    def predict_proba(self, bags):
        means = np.array([bag.mean(axis=0) for bag in bags])
        closeness = np.exp(-(np.abs(means[:, None] - self.centres) ** self.power).sum(axis=2))
        return closeness / closeness.sum(axis=1, keepdims=True)

    def predict(self, bags):
        return self.predict_proba(bags).argmax(axis=1)

    def _report(self, log):
        """While a file `hold` lies beside the log, every fit after the third waits."""
        with log.open("a") as file:
            print(os.getpid(), file=file)
        time.sleep(0.12)  # Long enough to be worth a checkpoint.
        deadline = time.monotonic() + 120
        while (
            log.with_name("hold").exists()
            and len(log.read_text().split()) > 3
            and time.monotonic() < deadline
        ):
            time.sleep(0.02)


class FirstFeature:
    """For any task. It learns nothing, but keeps the `y` that it was given."""

    def __init__(self, times=1.0):
        self.times = times

    def fit(self, bags, y):
        self.y = y
        return self

    def score_instances(self, bags):
        return [self.times * bag[:, 0] for bag in bags]

    def predict(self, bags):
        return [scores.max() for scores in self.score_instances(bags)]
