"""The codes of what training and applying a saved model report."""

CODES: dict[str, str] = {
    "held-out-scores": "How the scores on a model's card were obtained.",
    "no-held-out-scores": "The training bags were too few to hold any out, so the model was never scored.",
    "no-better-than-chance": "On held-out training bags the model could not be told from chance.",
    "model-rare-class": "One class is so rare that the model's own threshold may seldom predict it.",
    "sensitivity-unsupported": "The positive bags are too few to promise the sensitivity that was asked for.",
    "sensitivity-costly": "To reach the sensitivity, the threshold calls most negative bags positive.",
    "rough-uncertainty": "The training bags were too few to learn well how sure a prediction is.",
    "holds-instances": "The model's file holds training instances, which may be confidential.",
    "no-range-check": "The model cannot tell whether a new bag is unusual.",
    "unusual-bags": "Some new bags lie outside what the model has seen.",
    "copies-of-training-bags": "Some new bags have the same instances as a training bag.",
    "overlap-unchecked": "milrun cannot tell whether the sources of the new bags also trained the model.",
    "predictions-by-order": "The order of the training bags decided many predictions, as neighbours tie.",
    "covariate-out-of-range": "A bag to predict has a covariate far outside the training bags' values.",
    "covariate-new-category": "A bag to predict has a category of a covariate that no training bag had.",
}
