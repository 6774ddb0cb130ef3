"""Which sweep feeds which table."""

from dataclasses import replace

from milrun.core.workspace import Workspace
from milrun.papers.wang_zucker.counts import table_1, table_4, table_8
from milrun.papers.wang_zucker.grids import BAYESIAN, CITATION, grid_table
from milrun.papers.wang_zucker.layout import PaperTable
from milrun.papers.wang_zucker.systems import BASELINES, table_7
from milrun.report.wording import joined
from milrun.store.records import Sweep
from milrun.store.results import MissingSweep, read_sweep

NUMBERS = (1, 4, 5, 6, 7, 8)
_NEIGHBOURS, _STRICT = "neighbours", "strict"
_GRIDS = {5: BAYESIAN, 6: CITATION}


class PaperTables:
    """The paper's tables, made from a workspace's stored sweeps, each of which is read once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.sweeps: dict[str, Sweep] = {}

    def table(self, number: int, protocol: str = "published") -> PaperTable:
        table = self._build(number, protocol == _STRICT)
        return replace(table, title=f"{table.title} (strict protocol)") if protocol == _STRICT else table

    def _build(self, number: int, strict: bool) -> PaperTable:
        def source(name: str) -> str:
            return _STRICT if strict else name

        if number in _GRIDS:
            return grid_table(_GRIDS[number], self._sweep(source(_GRIDS[number].sweep)))
        if number == 7:
            sources = {grid.model: source(grid.sweep) for grid in (CITATION, BAYESIAN)}
            names = list(dict.fromkeys([*sources.values(), BASELINES]))
            if stored := {name: sweep for name in names if (sweep := self._stored(name))}:
                return table_7(stored, sources)
            commands = joined([f"`milrun sweep {name}`" for name in names])
            raise MissingSweep(f"None of Table 7's sweeps has been run here. Run {commands}.")
        if number == 4:  # Any sweep on the Musk sets has counted them.
            names = [source(_NEIGHBOURS), CITATION.sweep, BAYESIAN.sweep, _NEIGHBOURS, _STRICT, BASELINES]
            return table_4(next(filter(None, map(self._stored, names)), None) or self._sweep(names[0]))
        return {1: table_1, 8: table_8}[number](self._sweep(source(_NEIGHBOURS)))

    def _sweep(self, name: str) -> Sweep:
        if name not in self.sweeps:
            self.sweeps[name] = read_sweep(self._workspace, name)
        return self.sweeps[name]

    def _stored(self, name: str) -> Sweep | None:
        try:
            return self._sweep(name)
        except MissingSweep:
            return None
