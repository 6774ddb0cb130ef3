"""What `milrun featurize` does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from milrun.core.errors import UserError
from milrun.core.extras import import_extra
from milrun.core.findings import Finding, noted, warned
from milrun.core.progress import note, progress
from milrun.core.resources import Resources
from milrun.data.read.reading import listed, quoted
from milrun.data.spec import DataSpec, flag
from milrun.featurize.recipes import ImageRecipe, MoleculeRecipe, Recipe
from milrun.report.render.escaping import one_line
from milrun.report.wording import counted

if TYPE_CHECKING:
    from milrun.featurize.molecules import MoleculeBag, MoleculeError

SomeRecipe = TypeVar("SomeRecipe", bound=Recipe)

_MOLECULES_IN_A_TASK = 200
_CONFORMERS_IN_A_TASK = 20
_TASKS_FOR_A_PROCESS = 3  # Fewer would not repay the time that it takes to start.
_MOST_ENLARGEMENT = 1.2  # Scans that are called 20x differ by almost this much.
_LEAST_COVERAGE = 2 / 3


@dataclass(frozen=True)
class Featurized:
    """What was written, and what the user should know of it."""

    bags: int
    instances: int
    findings: list[Finding]
    reused: int = 0  # Bags whose files an earlier run had finished.
    failures: list[str] = field(default_factory=list)  # Why each other bag has no file.


def featurize_molecules(
    spec: DataSpec,
    out: Path,
    settings: Mapping[str, Any],
    *,
    smiles: str | None = None,
    like: Path | None = None,
    average: bool = False,
    cores: int = 1,
) -> Featurized:
    """Write a bag for each molecule of a table or an SDF. `settings` holds the recipe's flags."""
    import_extra("rdkit", "molecules", "Featurizing molecules")
    from milrun.featurize.molecule_files import averaged, read_molecules, write_molecules
    from milrun.featurize.molecules import MoleculeBag

    if out.suffix != ".npz":
        raise UserError(f"--out {out} must end in .npz.")
    recipe = _recipe(MoleculeRecipe, settings, like)
    table = read_molecules(spec, smiles, has_replicates=average)
    outcomes = _molecule_bags(table.smiles, recipe, cores)
    bags = {k: outcome for k, outcome in enumerate(outcomes) if isinstance(outcome, MoleculeBag)}
    findings = list(table.findings)
    if len(bags) < len(outcomes):
        count = f"{len(outcomes) - len(bags):,} of {len(outcomes):,} molecules"
        reasons = [
            f"{table.places[k]}, {quoted(table.ids[k])} ({quoted(table.smiles[k])}): {outcome}"
            for k, outcome in enumerate(outcomes)
            if k not in bags
        ]
        if not (spec.skip_unmatched and bags):
            remedy = "Mend them, or leave them out with --skip-unmatched." if bags else "Mend them."
            raise UserError("\n  ".join([f"{spec.path}: {count} cannot be used:", *reasons]) + f"\n{remedy}")
        findings.append(warned("molecules-skipped", f"{count} are left out: {'; '.join(reasons)}."))
    if mixtures := [quoted(table.ids[k]) for k, bag in bags.items() if bag.was_mixture]:
        text = f"Only the parent compound is kept of each salt or mixture: {listed(mixtures)}."
        findings.append(noted("salts-removed", text))
    table = replace(table, findings=findings)
    if average:
        table, bags = averaged(table, bags)
    findings = [*table.findings, *write_molecules(out, table, bags, recipe)]
    return Featurized(len(bags), sum(len(bag.names) for bag in bags.values()), findings)


def featurize_images(
    folder: Path,
    out: Path,
    settings: Mapping[str, Any],
    resources: Resources,
    *,
    slide_mpp: float | None = None,
    like: Path | None = None,
    skip_unmatched: bool = False,
) -> Featurized:
    """Write a file for each bag of pictures that has none yet. One that fails does not stop the others."""
    for library in ("torch", "transformers", "h5py"):
        import_extra(library, "images", "Featurizing images")
    from milrun.featurize.encoder import Encoder
    from milrun.featurize.images import encode_bags, find_bags, unfinished
    from milrun.methods.neural.devices import chosen_device

    name = settings.get("encoder")
    if name is not None and Path(name).is_dir():
        name = str(Path(name).resolve())
    # With --like, --encoder only says where the model's encoder is now. Its weights must be the same.
    recipe = _recipe(ImageRecipe, {**settings, "encoder": None if like else name}, like)
    bags, findings = find_bags(folder, out, recipe.per_folder, slide_mpp, skip_unmatched)
    encoder = Encoder(name or recipe.encoder, chosen_device(resources.device), resources.cores)
    if like and encoder.digest != recipe.weights:
        raise UserError(
            f"The encoder '{encoder.name}' has other weights than those whose features trained {like}. "
            "Give --encoder a folder that holds the original."
        )
    recipe = recipe.model_copy(update={"weights": encoder.digest})
    pending = unfinished(bags, out, recipe)
    sizes, failures, enlarged, clipped = [], [], [], []
    for count, (bag, tiles) in enumerate(encode_bags(pending, out, recipe, encoder, resources.cores), 1):
        place = f"[{count}/{len(pending)}] {one_line(bag.name)}"
        if isinstance(tiles, UserError):
            note(f"{place}: failed")
            failures.append(one_line(str(tiles)))
            continue
        note(f"{place}: {counted(len(tiles), 'tile')}")
        sizes.append(len(tiles))
        findings += tiles.findings
        if tiles.enlargement > _MOST_ENLARGEMENT:
            enlarged.append(quoted(bag.name))
        if tiles.coverage < _LEAST_COVERAGE:
            clipped.append(quoted(bag.name))
    if enlarged:
        text = f"Slides coarser than --mpp {recipe.mpp:g} have enlarged tiles: {listed(enlarged)}."
        findings.append(warned("tiles-enlarged", text))
    if clipped:
        remedy = "Predictions will not see that part." if like else "Lower --tile or --tissue."
        text = f"Over a third of the tissue is in no tile in {listed(clipped)}. {remedy}"
        findings.append(warned("tissue-not-tiled", text))
    if failures and recipe.per_folder and not skip_unmatched:
        failures[-1] += " With --skip-unmatched, a bag goes on without such images."
    return Featurized(len(sizes), sum(sizes), findings, len(bags) - len(pending), failures)


def _molecule_bags(
    smiles: list[str], recipe: MoleculeRecipe, cores: int
) -> list[MoleculeBag | MoleculeError]:
    """Each molecule has the same seed, so its bag depends neither on the others nor on the cores."""
    from joblib import Parallel, delayed

    from milrun.featurize.molecules import make_bags

    is_slow = recipe.instances == "conformers"
    step = max(1, _CONFORMERS_IN_A_TASK // recipe.conformers) if is_slow else _MOLECULES_IN_A_TASK
    tasks = [
        delayed(make_bags)(smiles[start : start + step], recipe) for start in range(0, len(smiles), step)
    ]
    processes = max(1, min(cores, len(tasks) // _TASKS_FOR_A_PROCESS))
    outcomes = []
    with progress(len(smiles), "Featurizing", "molecule") as advance:
        for done in Parallel(processes, return_as="generator")(tasks):
            outcomes += done
            advance(len(done))
    return outcomes


def _recipe(kind: type[SomeRecipe], settings: Mapping[str, Any], like: Path | None) -> SomeRecipe:
    """The recipe that the flags give, or that of a saved model."""
    asked = kind.of(settings)
    if like is None:
        return asked
    from milrun.store.saved_model import read_model

    recorded, wanted = read_model(like).schema.declared.get("recipe") or {}, asked.model_dump()
    if recorded.get("kind") != wanted["kind"]:
        raise UserError(
            f"{like} was not trained on the output of `milrun featurize {wanted['kind']}`, so it has no "
            "recipe. Make the new features in the way that its training features were made."
        )
    recipe = kind.recorded(recorded)
    for name, value in recipe.settings().items():
        if settings.get(name) is not None and wanted[name] != value:
            raise UserError(f"{like} has {flag(name)} {value}, which --like repeats. Leave out {flag(name)}.")
    return recipe
