import os
import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import psutil
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import (
    audit,
    auto,
    cohort,
    commands,
    default_compare,
    featurizing,
    growth,
    instances,
    matrices,
    neural,
    reading,
    statistics,
    ties,
    uncertainty,
)
from benchmarks.timing import Bench
from milrun import __version__
from milrun.core.resources import core_count

SECTIONS: dict[str, tuple[str, Callable[[Bench], object]]] = {
    "matrices": ("One matrix", matrices.main),
    "instances": ("Instance scores", instances.main),
    "ties": ("Tied data", ties.main),
    "commands": ("Whole commands", commands.main),
    "cohort": ("A cohort on disk", cohort.main),
    "thousand": ("A thousand slides", cohort.main_large),
    "growth": ("Ten times the size", growth.main),
    "reading": ("Reading", reading.main),
    "audit": ("False warnings", audit.main),
    "featurizing": ("Making bags", featurizing.main),
    "uncertainty": ("How sure a saved model is", uncertainty.main),
    "defaults": ("A default comparison", default_compare.main),
    "auto": ("auto against 0.2.0 and torchmil", auto.main),
    "neural": ("The attention network", neural.main),
    "statistics": ("Intervals and tests", statistics.main),
}
_ONLY_IF_NAMED = ("thousand", "featurizing")  # One writes 20 GB, and the other downloads an encoder.


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--cpu-time", is_flag=True, help="Time commands by CPU time, for a machine with other work.")
def main(sections: tuple[str, ...], cpu_time: bool) -> None:
    """Measure the named sections, or all, and print Markdown. Nothing is written outside a temporary folder.

    \b
    Examples:
      python -m benchmarks
      python -m benchmarks matrices commands
    """
    print(_machine(), flush=True)
    with TemporaryDirectory(prefix="milrun-bench-") as folder, threadpool_limits(1):
        bench = Bench(Path(folder), cpu_time)
        for name in sections or [name for name in SECTIONS if name not in _ONLY_IF_NAMED]:
            title, measure = SECTIONS[name]
            print(f"\n### {title}\n", flush=True)
            measure(bench)


def _machine() -> str:
    processor, cpuinfo = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    processor = next((line.partition(":")[2].strip() for line in lines if "model name" in line), processor)
    blas = [f", {i['internal_api']} {i['version']}" for i in threadpool_info() if i["user_api"] == "blas"]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    load = f" Load average at the start: {os.getloadavg()[0]:.1f}." if hasattr(os, "getloadavg") else ""
    return (
        f"{processor}, {core_count(-1)} cores, {psutil.virtual_memory().total / 1e9:.0f} GB.{load}\n"
        f"milrun {__version__}, Python {platform.python_version()}, {libraries}{''.join(blas[:1])}."
    )


if __name__ == "__main__":
    main()
