# Wang & Zucker's Tables 1 and 8: the classes of each bag's K nearest bags.
# The scalings are inferred from the published counts, and let test bags in; strict.yaml does not.
cv: leave-one-out
model: knn
distance: min-hausdorff
params: {k: [1, 2, 3, 4, 5]}
experiments:
  - dataset: musk1
    scaling: {method: range, fit_on: all}
  - dataset: musk2
    scaling: {method: range, fit_on: musk1}
