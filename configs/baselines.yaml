# Wang & Zucker's Table 7, measured: all seven systems with their default settings, on the same folds.
# Then: milrun report --table 7
dataset: [musk1, musk2]
model: [apr, citation-knn, bayesian-knn, diverse-density, relic, multinst, tilde]
cv: {folds: 10, repeats: 10, seed: 0}
