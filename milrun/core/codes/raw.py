"""The codes of what making bags from raw data, and showing them, report."""

CODES: dict[str, str] = {
    "smiles-column": "No column is headed `smiles`, so the only one that holds SMILES was used.",
    "molecules-unnamed": "No column names the molecules, so they are named after their rows.",
    "molecule-column-renamed": "A column's name is one that the featurized file needs, so it was changed.",
    "molecules-skipped": "Molecules that could not be read were left out, as `--skip-unmatched` asks.",
    "salts-removed": "Counter-ions, solvents or other components were removed from some molecules.",
    "replicates-averaged": "Rows of one structure became one molecule, as `--average` asks.",
    "replicates-differ": "Replicates differ in a column that cannot be averaged, so their cell is empty.",
    "images-skipped": "Images that could not be read were left out, as `--skip-unmatched` asks.",
    "features-without-picture": "The folder of features holds files whose pictures are not among the input.",
    "files-not-images": "A folder of images holds files of other kinds, which were not used.",
    "tiles-enlarged": "A slide is coarser than `--mpp`, so its tiles were enlarged and look blurred.",
    "tissue-not-tiled": "Much of a picture's tissue lies at its edges or in scraps, and so in no tile.",
    "no-heat-map": "A bag has no known position, so it has no heat map.",
    "map-in-microns": "The positions are in micrometres, and no pixel size is known to convert them.",
    "image-missing": "`--images` has no usable picture for a bag, so its tissue is not shown.",
    "explained-training-bags": "The bags that are explained trained the model, which flatters the result.",
    "explained-by-predictions": "Not all the bags have a usable label, so predictions stand in for labels.",
    "no-comparison-bags": "The explained bags are all of one kind, so the cut-off is only a guess.",
    "no-telling-instances": "No high scores are much commoner in the bags of the class than in others.",
}
