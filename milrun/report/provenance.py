"""What produced a page's figures."""

from collections.abc import Sequence

from milrun.report.render.page import Element, Folded, Section, Text
from milrun.report.render.table import Cell, Table
from milrun.report.wording import notes_on, target_name, versions_of
from milrun.store.arrays import target_of
from milrun.store.records import Sweep

_DIGEST_SHOWN = 16


def provenance(sweeps: Sequence[Sweep]) -> Section:
    """Describe the data, the versions and the configs behind these sweeps."""
    runs = [run for sweep in sweeps for run in sweep.runs]
    all_data = {(run.data.name, run.data.digest): (sweep, run.data) for sweep in sweeps for run in sweep.runs}
    rows: list[list[Cell]] = []
    for sweep, data in all_data.values():
        about, sizes = notes_on(sweep, data), [len(data.ids), sum(data.sizes), data.features]
        target = f"{target_name(data, about)}: {target_of(data).describe(data.classes)}"
        rows.append(
            [
                about.source or data.name,
                data.spec.get("path"),
                *sizes,
                target,
                data.fingerprint[:_DIGEST_SHOWN],
            ]
        )
    header = ["data set", "source", "bags", "instances", "features", "target", "fingerprint"]
    first, last = min(run.created for run in runs), max(run.created for run in runs)
    when = f"at {first}" if first == last else f"from {first} to {last}"
    elements: list[Element] = [
        Table("Data", header, rows),
        Text(f"Computed {when} with {', '.join(versions_of(runs))}."),
    ]
    elements += [Folded(f"The config of {s.name}", [Text(s.config, "code")]) for s in sweeps if s.config]
    return Section("Provenance", elements)
