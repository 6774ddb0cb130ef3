"""Fit, tune and calibrate: the one path that sweeps, `predict`, `train` and the estimators take."""
