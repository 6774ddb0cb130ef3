"""`describe`, for a saved model."""

from pathlib import Path


def show_card(path: str, fmt: str) -> None:
    from milrun.report.card import print_card
    from milrun.store.saved_model import read_model

    print_card(read_model(Path(path)).card, Path(path).name, fmt)
