"""Running on a Dask scheduler. Only the command writes results.

Everything travels pickled, to functions of the standard library, so the scheduler needs no milrun.
"""

import logging
import operator
import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from milrun.core.bags import INSTANCE_LABELS, BagList, BagSource
from milrun.core.errors import UserError
from milrun.core.extras import import_extra
from milrun.core.progress import note
from milrun.core.resources import format_bytes, memory_budget
from milrun.core.summaries import Summaries
from milrun.core.version import __version__
from milrun.data.bag_files import BagFile, BagFiles
from milrun.experiments.execution.executors import Calls, Result
from milrun.experiments.execution.worker_checks import WorkerCode

CONNECT_SECONDS = 5
WORKER_SECONDS = 60
TASKS_IN_FLIGHT = 4000
_COPIES = 3  # Bags that are sent are held as they are, as a pickle and as a message.


class Cluster:
    """Makes calls on the workers of a Dask scheduler."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.code = WorkerCode(__version__, {})

    def await_worker(self) -> None:
        with self._connection():
            if self.client.nthreads():
                return
            note(f"The scheduler has no worker yet. Waiting up to {WORKER_SECONDS} seconds for one.")
            try:
                self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                raise UserError(
                    f"No worker has joined {self.address}. Start one with `dask worker {self.address}`."
                ) from None

    def require_models(self, revisions: Mapping[str, int | str]) -> None:
        """Check the code of the workers that are there now. One that joins later is checked with its job."""
        self.code = WorkerCode(__version__, revisions)
        with self._connection():
            for worker in self.client.nthreads():
                # Opened within the call, so that a worker that cannot open it says why.
                check = pickle.dumps(partial(self.code.require, f"The worker {worker}"))
                self.client.run(lambda pickled: pickle.loads(pickled)(), check, workers=[worker])

    def reachable(self, bags: BagSource) -> BagSource:
        """Bags on disk travel as paths if every worker sees the same files, and otherwise whole."""
        files = [file for root in bags.roots() if isinstance(root, BagFiles) for file in root.files]
        with self._connection():
            if not files or all(self.client.run(_sees, files).values()):
                return bags
            limits = self.client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()
        sent = SentBags.of(bags, min([memory_budget(), *filter(None, limits)]))
        note("The workers cannot see the bags' files, so the bags are sent to them.")
        return sent

    def map(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        from distributed import as_completed

        sent: dict[int, Any] = {}
        positions: dict[Any, int] = {}
        running, waiting = as_completed(loop=self.client.loop), enumerate(calls)

        def submit(count: int) -> None:
            for position, (*shared, details) in islice(waiting, count):
                sent.update({id(value): self._send(value) for value in shared if id(value) not in sent})
                arguments = [*(sent[id(value)] for value in shared), pickle.dumps(details)]
                future = self.client.submit(operator.call, checked, *arguments, pure=False)
                positions[future] = position
                running.add(future)

        with self._connection():
            checked = self._send(partial(self.code.call, function))
            submit(TASKS_IN_FLIGHT)
            for future in running:
                yield positions.pop(future), future.result()
                submit(1)

    def _send(self, value: Any) -> Any:
        """Send it as a task and do not scatter it, so that the data outlives the workers that hold it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Sending large graph")
            return self.client.submit(pickle.loads, pickle.dumps(value, protocol=5), pure=False)

    @contextmanager
    def _connection(self) -> Iterator[None]:
        """Turn Dask's errors into messages with a remedy."""
        from distributed import KilledWorker

        try:
            yield
        except UserError:
            raise
        except Exception as error:
            if isinstance(error, ImportError | AttributeError) and self.client.status == "running":
                raise UserError(
                    f"A worker of {self.address} has no milrun, or another than version {__version__} "
                    f"({error}). Install the same version on every worker."
                ) from error
            if isinstance(error, KilledWorker | CancelledError | OSError) or self.client.status != "running":
                raise UserError(
                    f"The cluster at {self.address} lost its scheduler, or its workers keep dying "
                    f"({type(error).__name__}). Finished work is kept: run the command again."
                ) from error
            raise


@dataclass(frozen=True, eq=False)
class SentBags(BagList):
    """A cohort's bags, in their own precision, for workers that cannot see its files."""

    scanned: Summaries  # They come from the command, so that no worker works them out again.
    instance_labels: list[NDArray[Any]] | None

    @classmethod
    def of(cls, bags: BagSource, most_bytes: int) -> "SentBags":
        needed = _COPIES * bags.n_instances * bags.n_features * bags[0].itemsize
        if needed > most_bytes:
            raise UserError(
                f"The workers cannot see the bags' files, and sending the bags takes about "
                f"{format_bytes(needed)} of memory here and on each worker, of {format_bytes(most_bytes)} "
                "allowed. Give every worker the files at the same path, or run without --scheduler."
            )
        labelled = INSTANCE_LABELS in bags.annotation_names
        labels = [bags.annotation(INSTANCE_LABELS, bag) for bag in range(len(bags))] if labelled else None
        return cls(list(bags), bags.summaries, labels).with_bag_data(bags.bag_data)

    @property
    def summaries(self) -> Summaries:  # type: ignore[override]
        return self.scanned

    @property
    def annotation_names(self) -> frozenset[str]:
        return frozenset() if self.instance_labels is None else frozenset({INSTANCE_LABELS})

    def annotation(self, name: str, position: int) -> NDArray[Any]:
        if name != INSTANCE_LABELS or self.instance_labels is None:
            raise KeyError(name)
        return self.instance_labels[position]


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect to a scheduler, and wait until it has a worker with this version of milrun."""
    distributed = import_extra("distributed", "cluster", "--scheduler")
    # These libraries would log the failures that milrun reports itself.
    for library in ("distributed", "distributed.client", "tornado.application", "asyncio"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address, such as "
            "tcp://HOST:8786, and that `dask scheduler` runs there."
        ) from None
    try:
        cluster = Cluster(client, address)
        cluster.await_worker()
        cluster.require_models({})
        yield cluster
    finally:
        with suppress(OSError, CancelledError):  # A scheduler that has died cannot be told.
            client.close()


def _sees(files: Sequence[BagFile]) -> bool:
    return all(file.unchanged for file in files)
