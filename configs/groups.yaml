# Samsudin & Bradley's Figures 1 to 4: error against the size of the group.
#
# Every subset of each fold's test samples of one class is a group. Iris has five such samples,
# so its sizes stop at 5. A variant whose errors cannot be counted is given `group_samples`
# random subsets for each class, size and fold, and its figures are marked as sampled.
dataset: [gaussian-1, gaussian-2, gaussian-3, iris]
cv: {folds: 10, seed: 0}
group_sizes: [1, 2, 3, 4, 5, 6]
group_samples: 20000

experiments:
  # The paper's classifier and its baselines. The paper shows the baselines at size 1 only.
  - model: [gbc, naive-bayes, nearest-neighbour]

  # Variants that the paper suggests but does not run.
  - model: gbc
    params: {whiten: true}
  - model: gbc
    params: {statistic: mean}
