"""The last step for any bags: making the data set of what was gathered, as a schema says."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.bags import Bags, BagSource, Regrouped
from milrun.core.findings import Finding, unsilenced
from milrun.data.apply.annotations import annotated_columns
from milrun.data.apply.covariate_values import bag_covariates
from milrun.data.apply.feature_values import Pick, bags_of_parts
from milrun.data.apply.gathering import Gathered
from milrun.data.bag_table.selection import names_in
from milrun.data.dataset import BagTargets, Dataset
from milrun.data.journal import Journal
from milrun.data.read.folders import Listing
from milrun.data.schema import Schema
from milrun.data.spec import DataSpec
from milrun.data.transforms import apply_transforms


def assemble(
    data: Gathered,
    schema: Schema,
    picks: Sequence[Pick],
    targets: BagTargets,
    spec: DataSpec,
    journal: Journal,
    instance_columns: Sequence[str] = (),
) -> Dataset:
    """Make the data set of the bags in the table, which are pooled already."""
    raw, table, files, bags = data.raw, data.table, data.instances.files, data.bags
    parts, names, owners = bags.parts()
    covariates = bag_covariates(schema, bags, spec, journal)
    groups = names_in(bags, "group", journal) if "group" in bags.roles else None
    annotated = annotated_columns(schema, data.instances, data.columns, instance_columns, journal)
    source, rows = bags_of_parts(data.instances, picks, annotated, parts, spec.keep_empty, journal)
    # Transforms come before pooling, so that no instance gets a neighbour from another part.
    transform, neighbours = schema.options.get("transform"), schema.options.get("neighbours")
    source = apply_transforms(source, schema.read_features, transform, neighbours, raw.cache)[0]
    members = None
    if bags.is_pooled:
        pools = np.split(np.arange(len(parts)), np.cumsum(np.bincount(owners))[:-1])
        members = [[(names[k], int(source.sizes[k])) for k in pool] for pool in pools]
        source = _pool_parts(source, pools)
    kind = "list" if isinstance(raw.content, Listing) and raw.content.is_list else "folder"
    declared = [table.declared] * len(names) if files is None else [files.declared_by_file[p] for p in parts]
    headers = tuple("" if p is None else table.columns[p].name or str(p + 1) for p, _ in picks)
    dataset = Dataset(
        name=raw.name,
        packed=source.with_bag_data(covariates) if covariates else source,
        ids=bags.ids,
        feature_names=schema.feature_names,
        rows=rows,
        places=None if data.instances.kept is None else data.instances.places_of(parts, owners),
        groups=groups,
        plain_samples=bags.id_column is None,
        format=table.format if files is None else f"{kind} of {files.format} files",
        columns=schema.columns and data.columns,
        named_features=schema.named_features,
        bag_columns=bags.bag_columns(),
        members=members,
        roles=({"bag": bags.id_column} if bags.id_column else {}) | dict(bags.roles),
        feature_columns=headers * (len(schema.feature_names) // len(picks)),
        schema=schema,
        spec=spec,
        left_out=dict(journal.left_out),
        declared_by_file=dict(zip(names, declared, strict=True)) if any(declared) else {},
        **vars(targets),
    )
    return dataset.with_findings(
        unsilenced([*_readers_findings(data, picks), *journal.findings], spec.silence)
    )


def _readers_findings(data: Gathered, picks: Sequence[Pick]) -> list[Finding]:
    """What the readers found in the data and its label tables, but no word of a matrix that is not used."""
    table, raw = data.table, data.raw
    tables = [table, *raw.label_tables, *([] if raw.inner_table is None else [raw.inner_table])]
    uses_matrix = any(p is not None and table.columns[p].matrix for p, _ in picks)
    return [found for each in tables for found in each.findings if uses_matrix or found.code != "matrix"]


def _pool_parts(parts: BagSource, pools: list[Ints]) -> BagSource:
    """Make a bag of each pool. Parts in one array are in order already, so only the bags' borders move."""
    pooled = Regrouped(parts, pools)
    return (
        replace(parts, offsets=np.append(0, np.cumsum(pooled.sizes))) if isinstance(parts, Bags) else pooled
    )
