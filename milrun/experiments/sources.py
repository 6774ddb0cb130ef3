"""The data sets of one study. Each is read once, and its files are watched for changes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from milrun.core.arrays import Ints
from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.bag_files import BagFiles
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.loading import read_dataset, read_like, source_files, source_folders
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting import CrossValidation, SplitData, split
from milrun.evaluation.splitting.tables import table_files
from milrun.store.inputs import WatchedFiles

DataOrigin = DataSpec | Dataset  # What to read, or a data set that a Python caller has read already.


class Sources:
    """Reads and splits a study's data. With no workspace, nothing is written and no file is watched."""

    def __init__(self, workspace: Workspace | None, cores: int = 1) -> None:
        self.workspace, self.cores = workspace, cores
        self._watched = WatchedFiles()
        self._used: list[Path] = []
        self._datasets: dict[tuple[DataSpec, str | None], Dataset] = {}
        self._others: dict[tuple[DataSpec, Dataset, bool], Dataset] = {}

    def dataset(self, origin: DataOrigin, test: DataOrigin | None = None) -> Dataset:
        """Read a data set. Its label tables may also have the rows of the `test` set."""
        if isinstance(origin, Dataset):
            return origin
        tested = test.path if isinstance(test, DataSpec) and origin.labels else None
        if (origin, tested) not in self._datasets:
            read = partial(read_dataset, origin, self.workspace, self.cores, tested=tested)
            self._datasets[origin, tested] = self._read(origin, read)
        return self._datasets[origin, tested]

    def like(self, spec: DataSpec, train: Dataset, *, labelled: bool = False) -> Dataset:
        """Read other bags with the features and classes of `train`."""
        if spec.targets:  # As in training, only the bags that have this target take part.
            spec = replace(spec, targets=(), label=train.spec.label, skip_unmatched=True)
        if (key := (spec, train, labelled)) not in self._others:
            read = partial(read_like, train.schema, spec, self.workspace, self.cores, labelled=labelled)
            self._others[key] = self._read(spec, partial(read, trained_on=train.name, saved=False))
        return self._others[key]

    def split(self, data: Dataset, cv: CrossValidation, strata: Ints | None = None) -> SplitData:
        """Split the bags, reading any test set or table of splits."""
        if cv.file is not None:
            if not Path(cv.file).exists():
                raise UserError(f"There is no file or folder {cv.file} to take the splits from.")
            self._watched.watch(tables := table_files(Path(cv.file)))
            self._used += tables
        return split(data, cv, lambda test: self.like(test, data, labelled=True), strata)

    def record(self) -> tuple[dict[str, str], dict[str, list[int]]]:
        """The digests and stamps of the user's files that went in."""
        return self._watched.record(self._used, self.workspace, self.cores) if self.workspace else ({}, {})

    def _read(self, spec: DataSpec, read: Callable[[], Dataset]) -> Dataset:
        files: list[Path] = []
        if self.workspace and spec.path not in CATALOGUE:
            with suppress(UserError, OSError):  # Reading says what is wrong.
                files = source_files(spec, self.workspace)
                self._watched.watch_folders(source_folders(spec, self.workspace))
        self._watched.watch(files)
        data = read()
        self._used += _without_unused_bags(files, data, spec)
        return data


def _without_unused_bags(files: list[Path], data: Dataset, spec: DataSpec) -> list[Path]:
    """Bags' files that --where or --skip-unmatched passed over are not worth hashing."""
    roots = [root for root in data.source.roots() if isinstance(root, BagFiles)]
    used = {file.path for root in roots for file in root.files}
    endings = {path.suffix for path in used} - {Path(table).suffix for table in spec.label_tables}
    names = {path.name for path in used}
    return [f for f in files if f.suffix not in endings or f.name in names or f.stem.lower() == "labels"]
