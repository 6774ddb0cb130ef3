"""The data sets of one command. Each is read once, and its files are watched for changes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.bag_files import BagFiles
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.loading import read_dataset, read_queries, source_files, source_folders
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting import CrossValidation, SplitData, split
from milrun.evaluation.splitting.tables import table_files
from milrun.methods.registry import takes
from milrun.store.inputs import Inputs


class Sources:
    def __init__(self, workspace: Workspace, cores: int = 1) -> None:
        self.workspace, self.cores = workspace, cores
        self._inputs = Inputs()
        self._used: list[Path] = []
        self._datasets: dict[tuple[DataSpec, str | None], Dataset] = {}
        self._derived: dict[Dataset, Dataset] = {}
        self._others: dict[tuple[DataSpec, Dataset, bool], Dataset] = {}

    def dataset(self, spec: DataSpec, test: DataSpec | None = None) -> Dataset:
        """Its label tables may also have the rows of the test set."""
        tested = test.path if test and spec.labels else None
        if (spec, tested) not in self._datasets:
            data = self._read(spec, partial(read_dataset, spec, self.workspace, self.cores, tested=tested))
            self._datasets[spec, tested] = data
            # Naming the positive class that was found anyway, as `compare` does, changes nothing.
            self._datasets.setdefault((replace(spec, positive=data.positive or spec.positive), tested), data)
        return self._datasets[spec, tested]

    def dataset_for(self, model: str, spec: DataSpec, test: DataSpec | None) -> tuple[DataSpec, Dataset]:
        """Labels that only look like a number stay classes for a model that takes no other target."""
        data = self.dataset(spec, test)
        if not data.task_guessed or takes(model, data.task):
            return spec, data
        return replace(spec, task="classes"), self._derived.setdefault(data, data.as_classes())

    def like(self, spec: DataSpec, train: Dataset, *, labelled: bool = False) -> Dataset:
        """Other bags, with the features and classes of `train`."""
        key = (replace(spec, positive=None), train, labelled)
        if key not in self._others:
            read = partial(read_queries, spec, self.workspace, train, self.cores, labelled=labelled)
            self._others[key] = self._read(spec, read)
        return self._others[key]

    def split(self, spec: DataSpec, data: Dataset, cv: CrossValidation) -> SplitData:
        if cv.file is not None:
            self._inputs.watch(tables := table_files(Path(cv.file)))
            self._used += tables
        return split(data, spec, cv, lambda test: self.like(test, data, labelled=True))

    def record(self) -> tuple[dict[str, str], dict[str, list[int]]]:
        """The digests and stamps of the user's files that went in."""
        return self._inputs.record(self._used, self.workspace, self.cores)

    def _read(self, spec: DataSpec, read: Callable[[], Dataset]) -> Dataset:
        files: list[Path] = []
        if spec.path not in CATALOGUE:
            with suppress(UserError, OSError):  # Reading says what is wrong.
                files = source_files(spec, self.workspace)
                self._inputs.watch_folders(source_folders(spec, self.workspace))
        self._inputs.watch(files)
        data = read()
        self._used += _without_unused_bags(files, data, spec)
        return data


def _without_unused_bags(files: list[Path], data: Dataset, spec: DataSpec) -> list[Path]:
    """Slides that --where or --skip-unmatched passed over are not worth hashing."""
    roots = [root for root in data.source.roots() if isinstance(root, BagFiles)]
    used = {file.path for root in roots for file in root.files}
    endings = {path.suffix for path in used} - {Path(table).suffix for table in spec.label_tables}
    names = {path.name for path in used}
    return [f for f in files if f.suffix not in endings or f.name in names or f.stem.lower() == "labels"]
