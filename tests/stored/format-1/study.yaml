# Each kind of thing that a result can hold: a tuned grid, groups, a leak, subset counts and a failure.
dataset: {path: bags.csv, group: patient}
cv: {folds: 2, repeats: 2}
experiments:
  - model: citation-knn
    params: {references: [1, 2]}
    tune: true
  - model: knn
    cv: leave-one-out
    distance: {name: ranked-hausdorff, rank: 2}
    scaling: {method: standard, fit_on: all}
    params: {k: [3, 99]}
  - model: gbc
    dataset: samples.csv
    group_sizes: [1, 2]
