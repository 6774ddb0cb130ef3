"""The last steps for any bags: leaving out the empty ones, pooling, and making the data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from milrun.core.bags import Bags, BagSource, Regrouped
from milrun.core.findings import unsilenced
from milrun.data.apply.annotations import annotated_columns
from milrun.data.apply.covariates import bag_covariates
from milrun.data.apply.features import Pick, Remedies, hollow_parts, part_source
from milrun.data.apply.roles import BagRoles
from milrun.data.bag_table.selection import SKIP, names_in, without
from milrun.data.bag_table.table import PART, BagTable
from milrun.data.dataset import BagTargets, Dataset
from milrun.data.instances import Instances
from milrun.data.journal import Journal
from milrun.data.raw_data import RawData
from milrun.data.read.folders import Listing
from milrun.data.read.reading import quoted
from milrun.data.schema import Columns, Schema
from milrun.data.spec import DataSpec
from milrun.data.transforms import apply_transforms


def with_instances(
    bags: BagTable, instances: Instances, picks: Sequence[Pick], spec: DataSpec, journal: Journal
) -> BagTable:
    """Keep the bags that have a value in some feature. Others are an error, unless they may be skipped."""
    parts = bags.cells(PART)[bags.firsts]
    if bags.id_column is None or not (hollow := hollow_parts(instances, picks, parts, spec.keep_empty)).any():
        return bags
    titles = [quoted(bags.ids[bag]) for bag in np.flatnonzero(hollow)]
    if not spec.skip_unmatched:
        rows = np.flatnonzero(instances.owners == parts[hollow.argmax()])
        raise journal.error(
            f"bag {titles[0]} is empty: all its feature cells are. Fill them in, or skip it with {SKIP}.",
            "" if instances.on_disk else instances.table.place(int(rows[0])),
        )
    return without(bags, hollow[bags.owners], "Empty bags", titles, journal)


def assemble(
    raw: RawData,
    schema: Schema,
    instances: Instances,
    columns: Columns,
    picks: Sequence[Pick],
    bags: BagTable,
    roles: BagRoles,
    targets: BagTargets,
    spec: DataSpec,
    journal: Journal,
    remedies: Remedies,
    instance_columns: Sequence[str] = (),
) -> Dataset:
    """Make the data set of the bags in the table, which are pooled already."""
    table, files, (parts, names, owners) = instances.table, instances.files, bags.parts()
    covariates = bag_covariates(schema, bags, spec, journal)
    groups = names_in(bags, roles["group"], "group", journal) if "group" in roles else None
    annotated = annotated_columns(schema, instances, columns, instance_columns, journal)
    source, rows = part_source(instances, picks, annotated, parts, spec.keep_empty, remedies, journal)
    transform, neighbours = schema.options.get("transform"), schema.options.get("neighbours")
    source = apply_transforms(source, schema.read_features, transform, neighbours, raw.cache)[0]
    members = None
    if bags.is_pooled:
        pools = np.split(np.arange(len(parts)), np.cumsum(np.bincount(owners))[:-1])
        members = [[(names[k], int(source.sizes[k])) for k in pool] for pool in pools]
        source = _pooled(source, pools)
    kind = "list" if isinstance(raw.content, Listing) and raw.content.is_list else "folder"
    declared = (
        {}
        if files is None
        else {name: files.declared_by_file[p] for name, p in zip(names, parts, strict=True)}
    )
    of_columns = [table.columns[p].name or str(p + 1) if p is not None else "" for p, _ in picks]
    data = Dataset(
        name=raw.name,
        packed=source.with_bag_data(covariates) if covariates else source,
        ids=bags.ids,
        feature_names=schema.feature_names,
        rows=rows,
        groups=groups,
        plain_samples=bags.id_column is None,
        format=table.format if files is None else f"{kind} of {files.format} files",
        columns=schema.columns and columns,
        named_features=schema.named_features,
        bag_columns=bags.bag_columns(),
        members=members,
        roles=({"bag": bags.id_column} if bags.id_column else {}) | dict(roles),
        feature_columns=tuple(of_columns * (len(schema.feature_names) // len(picks))),
        schema=schema,
        spec=spec,
        left_out=dict(journal.left_out),
        declared_by_file=declared or (dict.fromkeys(names, table.declared) if len(names) == 1 else {}),
        **vars(targets),
    )
    from_readers = [
        finding
        for read in (table, raw.inner_table, *raw.label_tables)
        if read is not None
        for finding in read.findings
    ]
    return data.with_findings(unsilenced([*from_readers, *journal.findings], spec.silence))


def _pooled(parts: BagSource, pools: list[np.ndarray]) -> BagSource:
    """Parts in one array are already in their pools' order, so only the bags' borders move."""
    regrouped = Regrouped(parts, pools)
    return (
        replace(parts, offsets=np.concatenate([[0], np.cumsum(regrouped.sizes)]))
        if isinstance(parts, Bags)
        else regrouped
    )
