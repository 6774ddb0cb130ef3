"""A data set with a file for each bag. Files of arrays stay on disk; tables are read into memory."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from milrun.core.bags import COORDS, INSTANCE_LABELS, BagSource
from milrun.core.errors import UserError
from milrun.core.progress import progress
from milrun.core.sources import Regrouped
from milrun.data.bag_files import FEATURES, BagFiles
from milrun.data.cohort_tables import roster_of_files
from milrun.data.dataset import Dataset
from milrun.data.formats import ending
from milrun.data.readers.array_files import OPENERS
from milrun.data.readers.bag_arrays import Header, read_header
from milrun.data.readers.bag_tables import (
    aligned,
    has_no_instance,
    joined_tables,
    note_missing_coords,
    one_bag,
    read_bag_table,
)
from milrun.data.readers.folder import Listing
from milrun.data.tables.annotations import truth_of
from milrun.data.tables.assembly import Study, finished, packed_dataset
from milrun.data.tables.features import choose_features
from milrun.data.tables.guards import needs_values
from milrun.data.tables.instances import InstanceTable, Request, listed
from milrun.data.tables.names import name_key
from milrun.data.tables.roster import Roster
from milrun.data.tables.selection import SKIP, usable_bags, without
from milrun.data.tables.suspects import note_positions

Content = TypeVar("Content")


def read_cohort(name: str, listing: Listing, request: Request) -> Dataset:
    """Only the files of the bags that are used are opened."""
    roster, labels = roster_of_files(listing, request)
    request = replace(request, elsewhere=frozenset(map(name_key, labels.names if labels else ())))
    roster = usable_bags(roster, request)
    endings = dict.fromkeys(ending(listing.files[origin]) for origin in roster.origins)
    read = _on_disk if endings.keys() <= OPENERS.keys() else _in_memory
    kind = f"{'list' if listing.is_list else 'folder'} of {listed(endings)} files"
    return replace(read(name, roster, listing, request), format=kind)


def _in_memory(name: str, roster: Roster, listing: Listing, request: Request) -> Dataset:
    roster, tables = _each_file(read_bag_table, roster, listing, request)
    owners = np.repeat(roster.origins, [len(table.values) for table in tables])
    table = joined_tables(tables, _titles(roster, listing, request), request)
    del tables
    chosen = choose_features(table, np.unique(owners, return_inverse=True)[1], request)
    return packed_dataset(name, Study.of(roster, request), table, chosen, owners, request)


def _on_disk(name: str, roster: Roster, listing: Listing, request: Request) -> Dataset:
    roster, headers = _each_file(_sharing_features(read_header), roster, listing, request)
    titles, study = _titles(roster, listing, request), Study.of(roster, request)
    sample = _sample(headers[0])
    chosen = choose_features(sample, np.zeros(len(sample.values), np.intp), request)
    if not request.like:
        note_positions(sample, chosen, request)
    texts = sorted(frozenset().union(*(header.instance_labels for header in headers)))
    classes = study.targets.classes or (request.like.classes if request.like else ())
    truth = truth_of(texts, classes, str(request.spec.instance_label or "instance_labels"), request)
    files = []
    for header, title in zip(headers, titles, strict=True):
        order = aligned(header.features, headers[0].features, titles[0], replace(request, source=title))
        files.append(header.file(chosen if order is None else [order[k] for k in chosen], truth or {}))
    lacking = [header.path.name for header in headers if not header.reader.coords]
    note_missing_coords(lacking, len(headers), request)
    annotated = frozenset(name for name, known in ((COORDS, not lacking), (INSTANCE_LABELS, truth)) if known)
    parts = BagFiles(files, len(chosen), annotated, request.spec.keep_empty, request.cache, request.cores)
    source: BagSource = parts if study.pooling is None else Regrouped(parts, study.members)
    return finished(name, study, source, parts.sizes, sample, chosen, request)


def _sharing_features(read: Callable[[Path, Request], Header]) -> Callable[[Path, Request], Header]:
    """A list of a thousand features for each of a thousand files would outweigh all else."""
    first: list[Header] = []

    def sharing(path: Path, request: Request) -> Header:
        header = read(path, request)
        first[:] = first or [header]
        return replace(header, features=first[0].features) if header.features == first[0].features else header

    return sharing


def _sample(header: Header) -> InstanceTable:
    """Stands for the cohort in choosing features. The first bag is read only if a name leaves doubt."""
    values = np.zeros((1, len(header.features)))
    if any(needs_values(feature.name) for feature in header.features if feature.name):
        values = header.file(list(range(len(header.features))), {}).read(FEATURES).astype(np.float64)
    return InstanceTable("", values, header.features, np.arange(len(values)) + 1, {"bag": [""] * len(values)})


def _titles(roster: Roster, listing: Listing, request: Request) -> list[str]:
    """What messages call the files."""
    folder = "" if listing.is_list else request.source
    return [str(Path(folder, listing.names[origin])) for origin in roster.origins]


def _each_file(
    read: Callable[[Path, Request], Content], roster: Roster, listing: Listing, request: Request
) -> tuple[Roster, list[Content]]:
    """The bags whose files are not empty, and what is read from each."""
    contents, empty = [], np.zeros(len(roster.ids), dtype=bool)
    with progress(len(empty), "Opening", "bag") as advance:
        for bag, title in enumerate(_titles(roster, listing, request)):
            path, reading = listing.files[roster.origins[bag]], one_bag(request, title)
            try:
                contents.append(read(path, reading))
            except UserError:
                if not has_no_instance(path, reading):
                    raise
                empty[bag] = True
            advance(1)
    names = [listing.names[origin] for origin in roster.origins[empty]]
    if names and not request.spec.skip_unmatched:
        verb = "is" if len(names) == 1 else "are"
        raise request.error(
            f"{listed(names, 10)} {verb} empty. A bag needs an instance: skip such files with {SKIP}."
        )
    return without(roster, empty, "Empty files", names, request), contents
