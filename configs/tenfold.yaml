# The leak-free grids of strict.yaml under ten repeats of 10-fold cross-validation.
cv: {folds: 10, repeats: 10, seed: 0}
dataset: [musk1, musk2]
scaling: range   # Fitted on each fold's training bags.
distance: [min-hausdorff, max-hausdorff]
experiments:
  - model: knn
    distance: min-hausdorff
    params: {k: [1, 2, 3, 4, 5]}
  - model: bayesian-knn
    params: {k: [1, 2, 3, 4, 5]}
  - model: citation-knn
    params: {references: [0, 1, 2, 3, 4], extra_citers: 2}
