"""The targets of --targets: each is a label of its own, on the bags that have it."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from milrun.core.errors import UserError
from milrun.core.findings import unsilenced
from milrun.data.apply.gathering import Gathered
from milrun.data.bag_table.bag_table import BAG, BagTable
from milrun.data.bag_table.selection import NO_TARGET, keep_labelled, leave_out
from milrun.data.dataset import NamedTarget
from milrun.data.infer.bag_roles import columns_picked_by
from milrun.data.infer.target_choice import infer_gaps, infer_target
from milrun.data.journal import Journal
from milrun.data.schema import Schema
from milrun.data.spec import DataSpec


def target_columns(data: Gathered, spec: DataSpec) -> dict[str, bool]:
    """Each target's header, with whether it was named and not just matched. That of --label comes last."""
    found, label = columns_picked_by(spec.targets, "targets", data), data.bags.roles.get("label")
    in_use = data.bags.headers_in_use
    targets = {h: is_named for h, is_named in found.items() if h != label and (is_named or h not in in_use)}
    return targets | ({label: True} if found and label is not None else {})


def keep_with_any_target(
    schema: Schema, bags: BagTable, targets: Collection[str], spec: DataSpec, journal: Journal
) -> BagTable:
    """Leave out the bags that have none of the targets."""
    discarded = Journal(journal.source)
    gaps = [infer_gaps(schema, bags.with_roles({"label": h}), spec, discarded)[h] for h in targets]
    return leave_out(bags, ~bags.any_row(~np.logical_and.reduce(gaps)), NO_TARGET, journal)


def named_targets(
    schema: Schema, bags: BagTable, targets: Mapping[str, bool], spec: DataSpec, journal: Journal
) -> dict[str, NamedTarget]:
    """Infer each target. One that only a pattern matched is left out, with a warning, if it is unusable."""
    found: dict[str, NamedTarget] = {}
    for header, is_named in targets.items():
        labelled, of_target = bags.with_roles({"label": header}), Journal(journal.source)
        try:
            labelled = keep_labelled(labelled, infer_gaps(schema, labelled, spec, of_target), True, of_target)
            inferred, values = infer_target(schema, labelled, spec, of_target)
        except UserError as error:
            if is_named or (header == list(targets)[-1] and not found):
                raise
            journal.warn("target-left-out", f"The target '{header}' is left out. {error}", header)
            continue
        inferred = replace(inferred, roles={**schema.roles, "label": header}).with_options(label=header)
        positions = np.flatnonzero(np.isin(bags.cells(BAG)[bags.firsts], labelled.cells(BAG)))
        findings = tuple(unsilenced(of_target.findings, spec.silence))
        found[header] = NamedTarget(positions, values, inferred, findings)
    return found
