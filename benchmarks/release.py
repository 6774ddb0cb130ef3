"""The code of 0.2.0, taken from the repository's history, and the real data that it is timed on."""

import subprocess
import sys
from pathlib import Path
from shutil import unpack_archive

from benchmarks.timing import Bench

RELEASE = "498e519"
REPOSITORY = Path(__file__).parents[1]
DATA = REPOSITORY.parent / "shared" / "data"  # Other people's files, which are not shipped.
NO_DATA = f"needs the real data sets in {DATA}"


def released_code(bench: Bench) -> Path:
    """Unpack the release, and give its folder."""
    folder = bench.empty_folder()
    subprocess.run(["git", "archive", "-o", folder / "code.zip", RELEASE], cwd=REPOSITORY, check=True)
    unpack_archive(folder / "code.zip", folder)
    return folder


def released_milrun(bench: Bench) -> tuple[str, ...]:
    """Give the command that runs the release, on today's libraries."""
    return "env", f"PYTHONPATH={released_code(bench)}", sys.executable, "-m", "milrun"


def cohort_arguments(name: str) -> list[str]:
    """Give the arguments that read one of the real cohorts."""
    folder = DATA / "cohorts" / name
    return [str(folder / "bags.npz"), "--labels", str(folder / "labels.csv"), "--label", "label"]
