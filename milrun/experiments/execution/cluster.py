"""Running on a Dask scheduler. Workers get all they need over the wire, and only the driver writes."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import milrun
from milrun.core.errors import UserError
from milrun.core.progress import note
from milrun.experiments.execution.executors import Calls, Result

CONNECT_SECONDS = 5
WORKER_SECONDS = 60
TASKS_IN_FLIGHT = 4000


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address

    def map(self, function: Callable[..., Result], calls: Calls) -> Iterator[tuple[int, Result]]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker, as_completed

        sent: dict[int, Any] = {}
        positions: dict[Any, int] = {}
        running, waiting = as_completed(loop=self.client.loop), enumerate(calls)

        def submit(count: int) -> None:
            for position, (*shared, own) in islice(waiting, count):
                sent.update({id(value): self._send(value) for value in shared if id(value) not in sent})
                arguments = [*(sent[id(value)] for value in shared), own]
                future = self.client.submit(_on_worker, milrun.__version__, function, *arguments, pure=False)
                positions[future] = position
                running.add(future)

        try:
            submit(TASKS_IN_FLIGHT)
            for future in running:
                yield positions.pop(future), future.result()
                submit(1)
        except (KilledWorker, CancelledError, OSError) as error:
            raise UserError(
                f"The cluster at {self.address} lost its scheduler, or its workers keep dying "
                f"({type(error).__name__}). Finished work is kept: run the command again."
            ) from error

    def _send(self, value: Any) -> Any:
        """As a task and not scattered, so that the data outlives the workers that hold it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Sending large graph")
            return self.client.submit(_same, value, pure=False)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise UserError('--scheduler needs Dask. In milrun\'s folder: pip install ".[cluster]"') from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Its failures are reported here, once.
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address, such as "
            "tcp://HOST:8786, and that `dask scheduler` runs there."
        ) from None
    with client:
        _await_worker(client, address)
        versions: Any = client.get_versions(packages=["milrun"])
        for worker, found in versions["workers"].items():
            _require_version(f"The worker {worker}", found["packages"].get("milrun"), milrun.__version__)
        yield Cluster(client, address)


def _await_worker(client: Any, address: str) -> None:
    if client.nthreads():
        return
    note(f"The scheduler has no worker yet. Waiting up to {WORKER_SECONDS} seconds for one.")
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise UserError(f"No worker has joined {address}. Start one with `dask worker {address}`.") from None


def _require_version(who: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        raise UserError(
            f"{who} has {f'milrun version {found}' if found else 'no milrun'}, but this command is version "
            f"{wanted}. Install the same version on every worker."
        )


def _same(value: Any) -> Any:
    return value


def _on_worker(version: str, function: Callable[..., Result], *arguments: Any) -> Result:
    _require_version("A worker that joined later", milrun.__version__, version)
    return function(*arguments)
