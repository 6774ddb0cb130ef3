"""`describe`, for a saved model."""

from pathlib import Path


def show_card(path: str, fmt: str) -> None:
    from milrun.report.card import print_card
    from milrun.store.saved_model import blaming, read_model

    saved = read_model(Path(path))
    with blaming(Path(path)):
        print_card(saved.card, saved.schema, Path(path).name, fmt)
