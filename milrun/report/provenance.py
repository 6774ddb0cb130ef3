"""What produced a page's figures."""

from collections import Counter
from collections.abc import Sequence

from milrun.report.render.formats import Cell, Table
from milrun.report.render.page import Block, Folded, Section, Text
from milrun.report.wording import counted, listed
from milrun.store.records import DataInfo, Sweep

_DIGEST_SHOWN = 16


def provenance(sweeps: Sequence[Sweep]) -> Section:
    runs = [run for sweep in sweeps for run in sweep.runs]
    rows: list[list[Cell]] = []
    for data in {(run.data.name, run.data.digest): run.data for run in runs}.values():
        sizes = [len(data.ids), sum(data.sizes), data.features]
        rows.append(
            [data.name, data.spec["path"], *sizes, _target_text(data), data.fingerprint[:_DIGEST_SHOWN]]
        )
    target = "classes" if all(run.data.classes for run in runs) else "target"
    header = ["data set", "source", "bags", "instances", "features", target, "fingerprint"]
    first, last = min(run.created for run in runs), max(run.created for run in runs)
    versions = dict.fromkeys(f"{name} {number}" for run in runs for name, number in run.versions.items())
    when = f"at {first}" if first == last else f"from {first} to {last}"
    blocks: list[Block] = [Table("Data", header, rows), Text(f"Computed {when} with {', '.join(versions)}.")]
    blocks += [Folded(f"The config of {sweep.name}", [Text(sweep.config, "code")]) for sweep in sweeps]
    return Section("Provenance", blocks)


def _target_text(data: DataInfo) -> str:
    if data.values is None:
        counts = Counter(data.labels)
        return listed([f"{counts[code]:,} of '{name}'" for code, name in enumerate(data.classes)])
    span = f"from {min(data.values):.4g} to {max(data.values):.4g}"
    return (
        f"numbers {span}"
        if data.events is None
        else f"times {span}, with {counted(sum(data.events), 'event')}"
    )
