# Wang & Zucker's grids with no test bag let in, and maxHD as their text defines it.
cv: leave-one-out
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
