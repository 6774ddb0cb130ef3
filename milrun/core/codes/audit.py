"""The codes of the audit, which looks for what would make a result seem better than it is."""

CODES: dict[str, str] = {
    "groups": "Several bags seem to come from one source, such as a patient, and a split could part them.",
    "feature": "One feature gives the target away.",
    "size": "The number of instances in a bag predicts the target.",
    "column": "A column, or a part of the bags' names, predicts the target and shows in the features.",
    "duplicates": "Some bags are copies of one another.",
    "bookkeeping": "A feature behaves as a clock, a row number, a plate's column or a position does.",
    "wild": "A few bags hold values far outside the range of all the others.",
    "contradiction": "Another column says that the event or the positive class is the other way round.",
    "covariate-is-target": "A covariate seems to be the target in another form.",
    "skewed-target": "A few values of a numeric target are far larger than the rest.",
    "seen-in-training": "Bags to be scored belong to a group, such as a patient, that trained the model.",
}
