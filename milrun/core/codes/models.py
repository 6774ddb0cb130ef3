"""The codes of what training and applying a saved model report."""

CODES: dict[str, str] = {
    "covariate-new-category": "A bag to predict has a category of a covariate that no training bag had.",
}
