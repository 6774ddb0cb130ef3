"""The tables that people read about one contest."""

from collections import defaultdict

from milrun.report.comparison.contests import Contest, Entrant
from milrun.report.render.formats import Cell, Shown, Table
from milrun.report.wording import (
    OPTIMISTIC,
    TUNED,
    choice_counts,
    counted,
    differing,
    leaks_of,
    listed,
    model_name,
    p_text,
    run_values,
    settings_text,
)
from milrun.store.records import in_use


def percent(share: float | None) -> Shown:
    return Shown(None, "-") if share is None else Shown(100 * share, f"{100 * share:.1f}")


def _fraction(value: float | None) -> Shown:
    return Shown(value, "-" if value is None else f"{value:.3f}")


def ranked_table(contest: Contest) -> Table:
    field = sorted([*contest.ranked, contest.baseline], key=lambda entrant: -entrant.scores.correct)
    leaks = _leak_labels(contest)
    rows = [_ranked_row(contest, entrant, leaks) for entrant in field]
    used = [name for name in rows[0] if any(row[name] != "" for row in rows)]
    if all_tuned := all(entrant.setting == TUNED for entrant in contest.ranked):
        used.remove("setting")
    return Table(
        title=f"{contest.title}: {'tuned models, ' * all_tuned}ranked by accuracy",
        header=used,
        rows=[[row[name] for name in used] for row in rows],
        notes=[_scores_note(contest), _tests_note(contest), *[OPTIMISTIC] * has_optimistic(contest)],
        warnings=[f"{label.capitalize()}: {leak}" for leak, label in leaks.items()]
        + one_class_warnings(contest),
    )


def has_optimistic(contest: Contest) -> bool:
    return any(entrant.optimistic for entrant in contest.ranked)


def _leak_labels(contest: Contest) -> dict[str, str]:
    leaks = leaks_of(contest.runs)
    return {leak: f"leak {number}" if len(leaks) > 1 else "leak" for number, leak in enumerate(leaks, 1)}


def _ranked_row(contest: Contest, entrant: Entrant, leak_labels: dict[str, str]) -> dict[str, Cell]:
    scores, duel = entrant.scores, contest.duels.get(entrant)
    flags = ["optimistic"] * entrant.optimistic + [leak_labels[leak] for leak in entrant.leaks]
    flags += ["one class"] * (entrant.run is not None and scores.only_class is not None)
    low, high = scores.interval
    return {
        "#": contest.places.get(entrant, ""),
        "model": entrant.model,
        "setting": entrant.setting,
        "correct": Shown(scores.correct, f"{scores.correct}/{scores.total}"),
        "accuracy": percent(scores.accuracy),
        "95% CI": Shown(None, f"{100 * low:.1f}-{100 * high:.1f}"),
        "balanced": percent(scores.balanced_accuracy),
        "AUC": _fraction(scores.auc),
        "F1": _fraction(scores.f1),
        "p": Shown(duel.adjusted, p_text(duel.adjusted)) if duel else "",
        "flags": ", ".join(flags),
    }


def _scores_note(contest: Contest) -> str:
    repeats, bags = contest.validation.repeats, contest.leader.scores.bags
    noun = "sample" if contest.data.plain_samples else "bag"
    words = (
        f"Scores are pooled over {counted(bags, f'tested {noun}')}, not means of folds; accuracies are in %."
    )
    if repeats > 1:
        words += f" Counts add up the {repeats} repeats and AUC is their mean."
        words += " Repeats do not narrow the intervals."
    if contest.data.groups:
        words += f" Intervals allow for a group's {noun}s erring together."
    if len(contest.data.classes) == 2:
        return f"{words} The positive class is '{contest.data.classes[1]}'."
    return f"{words} AUC and F1 are means over the classes, each against the rest."


def _tests_note(contest: Contest) -> str:
    tests = list(dict.fromkeys(duel.test for duel in contest.duels.values()))
    correction = f", with Holm's correction for all {contest.n_pairs:,} pairs" * (contest.n_pairs > 1)
    return f"p is against {contest.leader.name}: {' or '.join(tests)}{correction}."


def one_class_warnings(contest: Contest) -> list[str]:
    names = defaultdict(list)
    for entrant in contest.ranked:
        if entrant.scores.only_class is not None:
            names[contest.data.classes[entrant.scores.only_class]].append(entrant.name)
    return [
        f"On {contest.data.name}, {listed(who)} predicted one class only: '{label}'."
        for label, who in names.items()
    ]


def choices_table(contest: Contest, *, every: bool = False) -> list[Table]:
    """Each tuned run's commonest choice, or every one. No table if nothing was tuned."""
    rows: list[list[Cell]] = []
    for entrant in contest.ranked:
        if entrant.run is None or len(entrant.run.settings) == 1:
            continue
        name = entrant.model if entrant.setting == TUNED else entrant.name
        counts, n_folds = choice_counts(entrant.run), len(entrant.run.folds)
        rows += [[name, text, Shown(n, f"{n}/{n_folds}")] for text, n in (counts if every else counts[:1])]
    title = f"{contest.title}: {'all' if every else 'commonest'} choices of tuning inside the training folds"
    return [Table(title, ["model", "chosen", "folds"], rows)] if rows else []


def detail_tables(contest: Contest) -> list[Table]:
    """Confusion matrices, times, and the settings that the ranked table leaves out."""
    classes = contest.data.classes
    cells = {"TP": (1, 1), "FN": (1, 0), "FP": (0, 1), "TN": (0, 0)} if len(classes) == 2 else {}
    rows: list[list[Cell]] = [
        [
            entrant.name,
            *(entrant.scores.confusion[true][called] for true, called in cells.values()),
            _seconds(sum(fold.fit_seconds for fold in entrant.run.folds)),
            _seconds(sum(fold.predict_seconds for fold in entrant.run.folds)),
        ]
        for entrant in contest.ranked
        if entrant.run
    ]
    notes = [f"TP, FN, FP, TN: true and false positives and negatives, with '{classes[1]}' positive."] * bool(
        cells
    )
    notes += ["Times are for all folds. Distances that settings share count for the first to need them."]
    title = f"{contest.title}: {'confusion counts and ' * bool(cells)}times"
    times = Table(title, ["model", *cells, "fit, s", "predict, s"], rows, notes + _fixed_settings(contest))
    return [times] if cells else [times, *(_confusion(contest, entrant) for entrant in contest.finalists)]


def _seconds(seconds: float) -> Shown:
    return Shown(seconds, f"{seconds:.2f}")


def _fixed_settings(contest: Contest) -> list[str]:
    points = defaultdict(list)
    for run in contest.runs:
        points[model_name(run) + ", tuned" * run.tuned].append(run_values(run))
    notes = []
    switched_off = {name: value for run in contest.runs for name, value in run.switched_off.items()}
    for name, values in points.items():
        varied = differing(values)
        if fixed := [
            key
            for key, value in in_use(values[0], switched_off).items()
            if key not in varied and value != TUNED
        ]:
            notes.append(f"{name}: {settings_text(values[0], fixed)}.")
    return notes


def _confusion(contest: Contest, entrant: Entrant) -> Table:
    classes = contest.data.classes
    return Table(
        title=f"{contest.title}: confusion matrix of {entrant.name}",
        header=["true class", *(f"called {name}" for name in classes)],
        rows=[[name, *row] for name, row in zip(classes, entrant.scores.confusion, strict=True)],
        notes=["This is the best cell of an untuned grid, so it is optimistic."] * entrant.optimistic,
    )
