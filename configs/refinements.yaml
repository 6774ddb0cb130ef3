# Wang & Zucker's future work: each refinement of the lazy learners beside the plain learner.
# To add the image sets, run `milrun fetch elephant fox tiger` and list them under `dataset`.
dataset: [musk1, musk2]
model: [citation-knn, bayesian-knn, knn]
cv: {folds: 10, repeats: 5, seed: 0}

experiments:
  - params: {prune: [false, true]}
  - params: {weigh_features: true}
  - params: {keep_features: 0.5}
