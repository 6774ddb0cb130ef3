# Wang & Zucker's Table 5: Bayesian-KNN.
# The settings are inferred from the published figures, and let test bags in; strict.yaml does not.
cv: leave-one-out
model: bayesian-knn
params: {k: [1, 2, 3, 4, 5], neighbours_from: all, tie: positive}
experiments:
  - dataset: musk1
    distance: [min-hausdorff, directed-hausdorff]   # minHD, maxHD
    scaling: {method: padded-range, fit_on: all}
  - dataset: musk2
    distance: min-hausdorff
    scaling: {method: range, fit_on: musk1}
  - dataset: musk2
    distance: directed-hausdorff
    scaling: {method: padded-range, fit_on: all}
