"""The code of every finding, with a sentence that says what it means. The manual's list is made from this."""

from milrun.core.codes import audit, formats, models, raw, reading, reports, studies

UNCODED = "uncoded"

CODES_BY_TOPIC: dict[str, dict[str, str]] = {
    "File formats": formats.CODES,
    "Reading": reading.CODES,
    "The audit": audit.CODES,
    "Studies": studies.CODES,
    "Saved models": models.CODES,
    "Reports": reports.CODES,
    "Molecules, images and explanations": raw.CODES,
    "Earlier releases": {UNCODED: "A note or warning that was stored before findings had codes."},
}
CODES = {code: meaning for codes in CODES_BY_TOPIC.values() for code, meaning in codes.items()}
