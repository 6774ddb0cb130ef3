# Every model for bags, with its default settings, on the five usual benchmarks.
# First download the image sets: milrun fetch elephant fox tiger
dataset: [musk1, musk2, elephant, fox, tiger]
model:
  [auto, witness, mind, set-kernel, migraph, miles, bag-summary, citation-knn, bayesian-knn, knn,
   apr, diverse-density, multinst, relic, tilde]
cv: {folds: 10, repeats: 10, seed: 0}
