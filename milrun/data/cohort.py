"""A data set with a file for each bag. Files of arrays stay on disk; tables are read into memory."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from milrun.core.bags import COORDS, INSTANCE_LABELS, BagSource
from milrun.core.errors import UserError
from milrun.core.progress import progress
from milrun.core.sources import Regrouped
from milrun.data.bag_files import FEATURES, BagFiles
from milrun.data.cohort_tables import require_target, roster_of_files, with_own_columns
from milrun.data.dataset import Dataset
from milrun.data.formats import ending
from milrun.data.readers.array_files import OPENERS
from milrun.data.readers.bag_arrays import Header, read_header
from milrun.data.readers.bag_tables import (
    aligned,
    constant_columns,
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


def read_cohort(name: str, listing: Listing, request: Request) -> Dataset:
    """Only the files of the bags that are used are opened."""
    roster, labels = roster_of_files(listing, request)
    request = replace(request, elsewhere=frozenset(map(name_key, labels.names if labels else ())))
    if labels is not None:
        roster = usable_bags(roster, request)
    endings = dict.fromkeys(ending(listing.files[origin]) for origin in roster.origins)
    on_disk = endings.keys() <= OPENERS.keys()
    if not on_disk and request.spec.label is None:
        require_target(roster, listing, request)  # Before tables are read for nothing.
    roster, contents = _each_file(read_header if on_disk else read_bag_table, roster, listing, request)
    columns = [own.columns if on_disk else constant_columns(own, request) for own in contents.values()]
    roster = with_own_columns(roster, columns, listing, request)
    require_target(roster, listing, request)
    if labels is None:
        roster = usable_bags(roster, request)
    request = replace(request, joined=roster.used_headers)
    kept, titles = [contents.pop(origin) for origin in roster.origins], _titles(roster, listing, request)
    dataset = (_on_disk if on_disk else _in_memory)(name, Study.of(roster, request), kept, titles, request)
    return replace(dataset, format=f"{'list' if listing.is_list else 'folder'} of {listed(endings)} files")


def _in_memory(
    name: str, study: Study, tables: list[InstanceTable], titles: list[str], request: Request
) -> Dataset:
    parts = np.repeat(np.arange(len(tables)), [len(table.values) for table in tables])
    table = joined_tables(tables, titles, request)
    tables.clear()
    chosen = choose_features(table, parts, request)
    return packed_dataset(name, study, table, chosen, study.parts.origins[parts], request)


def _on_disk(name: str, study: Study, headers: list[Header], titles: list[str], request: Request) -> Dataset:
    sample = _sample(headers[0], request)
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
    if odd := [header for header in headers if header.odd_coords is not None and not header.reader.coords]:
        shapes = (f"{h.path.name} ({h.odd_coords} for {h.size:,} instances)" for h in odd)
        request.caution(f"Positions are not used, as 'coords' has the wrong shape in {listed(shapes, 3)}.")
    else:
        note_missing_coords(lacking, len(headers), request)
    annotated = frozenset(name for name, known in ((COORDS, not lacking), (INSTANCE_LABELS, truth)) if known)
    parts = BagFiles(
        files,
        len(chosen),
        annotated,
        request.spec.keep_empty,
        request.cache,
        request.cores,
        request.is_for_trained_model,
    )
    source: BagSource = parts if study.pooling is None else Regrouped(parts, study.members)
    return finished(name, study, source, parts.sizes, sample, chosen, request)


def _sample(header: Header, request: Request) -> InstanceTable:
    """Stands for the cohort in choosing features. The first bag is read only if a name leaves doubt."""
    features = list(header.features)
    values = np.zeros((1, len(features)))
    if any(needs_values(f.name) or name_key(f.name) in request.joined for f in features if f.name):
        values = header.file(list(range(len(features))), {}).read(FEATURES).astype(np.float64)
    return InstanceTable("", values, features, np.arange(len(values)) + 1, {"bag": [""] * len(values)})


def _titles(roster: Roster, listing: Listing, request: Request) -> list[str]:
    """What messages call the files."""
    folder = "" if listing.is_list else request.source
    return [str(Path(folder, listing.names[origin])) for origin in roster.origins]


def _each_file(
    read: Callable[[Path, Request], Any], roster: Roster, listing: Listing, request: Request
) -> tuple[Roster, dict[int, Any]]:
    """The bags whose files are not empty, and by origin what is read from each."""
    contents, empty = {}, np.zeros(len(roster.ids), dtype=bool)
    with progress(len(empty), "Opening", "bag") as advance:
        for bag, title in enumerate(_titles(roster, listing, request)):
            path, reading = listing.files[roster.origins[bag]], one_bag(request, title)
            try:
                contents[int(roster.origins[bag])] = read(path, reading)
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
