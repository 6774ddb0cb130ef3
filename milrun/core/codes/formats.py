"""The codes of what a file's reader reports."""

CODES: dict[str, str] = {
    "encoding": "A text file is not UTF-8, and is read as Windows-1252.",
    "title-skipped": "Rows above a table's header are skipped.",
    "header-repeated": "Rows that repeat the header, as where files were joined, are skipped.",
    "two-headers": "Headers that repeat are told apart by the row above them.",
    "row-names": "The header is one cell short, as R writes it, so the first column names the rows.",
    "decimal-comma": "Numbers are read with a decimal comma.",
    "thousands": "A mark within numbers is read as separating thousands.",
    "percentages": "A column of percentages is read as the numbers before the signs.",
    "sheet": "One of a workbook's several sheets is read.",
    "weights-ignored": "An ARFF file's weights are not used.",
    "tensor-flattened": "A Parquet cell with two or more axes is read as one row of features.",
    "cells-transposed": "The columns of a MATLAB cell, and not its rows, are read as instances.",
    "labels-in-matrix": "The last column of MATLAB's bags holds the instances' labels, and is no feature.",
    "padding": "Rows that a mask or the bags' lengths mark as padding are left out.",
    "mask-unused": "A mask is not used, as it does not mark padding.",
    "unmarked-padding": "Bags of one size end in rows of zeros that look like padding, but are used.",
    "matrix": "An AnnData has other matrices than the one that gives the features.",
    "spillover": "An .fcs file has a spillover matrix that is not applied.",
    "no-spillover": "Compensation is asked for, but an .fcs file has no spillover matrix.",
    "fcs-log-scale": "An .fcs file declares a logarithmic scale for floats, which the standard forbids.",
    "option-unused": "An option is given that this format has no use for.",
    "files-unread": "A folder holds files that are not read as bags.",
    "file-list": "A table is read as a list of the bags' files.",
    "copy-reordered": "A copy of a catalogue data set has its rows in another order than the original.",
    "mixed-encoder": "Files declare that different encoders made their features.",
    "mixed-tiling": "Files declare tiles of different sizes or magnifications.",
    "mixed-units": "Files declare different units for their positions.",
    "mixed-compensation": "Some .fcs files are compensated, or have spillover, and others do not.",
    "no-recipe": "A model was trained on the output of `milrun featurize`, and the new bags are not such.",
}

# The notes that tell of data being left out. Python users see no notes, so they get these as warnings.
CHANGES = frozenset({"weights-ignored", "padding", "mask-unused", "files-unread"})
