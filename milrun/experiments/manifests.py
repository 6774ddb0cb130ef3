"""What a sweep stores beside its runs: their list, its inputs, and what is known of its data."""

from collections import defaultdict

from milrun.core.findings import uncoded
from milrun.experiments.plan import Plan
from milrun.experiments.problems import Problem
from milrun.store.records import DataNotes
from milrun.store.results import Listing, Manifest

MOST_SUBGROUPS = 50  # A column with more values than this is not kept for `report --by`.


def notes_on_data(plan: Plan) -> dict[str, DataNotes]:
    """By data set name. This runs the audit, except on the known data of milrun's own configs."""
    by_name: dict[str, list[Problem]] = defaultdict(list)
    for problem in plan.problems:
        by_name[problem.name].append(problem)
    about = {}
    for name, problems in by_name.items():
        notes = [remark for p in problems for remark in (*p.notes, *plan.notes.get(p.spec.path, []))]
        warnings = [] if plan.config.is_shipped else [remark for p in problems for remark in p.warnings]
        about[name] = DataNotes(list(dict.fromkeys(uncoded(notes, warnings))), _columns(problems), name)
    return about


def _columns(problems: list[Problem]) -> dict[str, list[str]]:
    """None at all if the data set's splits use different bags, as no one list could serve them."""
    first = problems[0].data
    if any(problem.data.ids != first.ids for problem in problems):
        return {}
    return {name: cells for name, cells in first.bag_columns.items() if len(set(cells)) <= MOST_SUBGROUPS}


def manifest_of(plan: Plan, about: dict[str, DataNotes]) -> Manifest:
    config = plan.config
    listings = {
        (run.problem.name, run.key): Listing(run.key, run.title, run.problem.name, run.problem.info.spec)
        for run in plan.runs
    }
    digests, stamps = plan.sources.record()
    return Manifest(
        config.name,
        config.path.stem if config.is_shipped else config.path.as_posix(),
        config.text,
        {config.path.as_posix(): config.digest} | digests,
        list(listings.values()),
        about=about,
        stamps=stamps,
    )
