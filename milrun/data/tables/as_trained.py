"""Finding the training file's columns in a file of new bags."""

from milrun.data.tables.instances import Columns, Request
from milrun.data.tables.names import find_name, name_key


def as_in_training(position: int, trained: Columns, offered: Columns) -> int | None:
    """Where a column of the training file is in a file of new bags, which may lack all but the features."""
    if trained.named and offered.named:
        return next(iter(find_name(trained.names[position], offered.names)), None)
    label = {trained.label, trained.time, trained.event, trained.censored, trained.instance_label}
    aside = {trained.group, trained.pool, *trained.dropped} - {trained.bag}
    all_but_bag = label | aside | {trained.x, trained.y}
    for lacking in (set(), label, label | aside, all_but_bag, all_but_bag | {trained.bag}):
        kept = [p for p in range(len(trained.names)) if p not in lacking]
        if len(kept) == len(offered.names):
            return kept.index(position) if position in kept else None
    return None


def is_training_feature(position: int | None, offered: Columns, request: Request) -> bool:
    trained = request.like.columns if request.like else None
    if position is None or trained is None:
        return False
    if not (trained.named and offered.named) and len(offered.names) == len(trained.features):
        return not offered.named
    return any(
        name_key(trained.names[p]) == name_key(offered.names[position]) != "" for p in trained.features
    )


def nominal_values(offered: Columns, trained: Columns | None) -> dict[int, tuple[str, ...]]:
    """New bags are encoded with the training file's values, so that the one-hot columns line up."""
    nominal = dict(offered.nominal)
    if trained:
        for position in trained.features:
            if position in trained.nominal:
                found = as_in_training(position, trained, offered)
                nominal.update({} if found is None else {found: trained.nominal[position]})
    return nominal
