import json
import sys
from pathlib import Path

import numpy as np
import pytest

Chem = pytest.importorskip("rdkit.Chem")

from rdkit.Chem import BRICS, rdFingerprintGenerator  # noqa: E402

from milrun.data.loading import read_dataset  # noqa: E402
from milrun.data.spec import DataSpec  # noqa: E402
from milrun.workflows import featurize  # noqa: E402

DRUGS = {
    "paracetamol": "CC(=O)Nc1ccc(O)cc1",
    "lidocaine": "CCN(CC)CC(=O)Nc1c(C)cccc1C",
    "naproxen": "COc1ccc2cc([C@H](C)C(=O)O)ccc2c1",
    "ethanol": "OCC",
}


def featurized(text, name="in.csv", cores=1, skip=False, **settings):
    Path(name).write_text(text, encoding="utf-8")
    spec = DataSpec(name, skip_unmatched=skip)
    made = featurize.featurize_molecules(spec, Path("out.npz"), settings, cores=cores)
    with np.load("out.npz") as arrays:
        return dict(arrays), [finding.code for finding in made.findings]


def table(molecules):
    return "compound,smiles\n" + "".join(f"{name},{smiles}\n" for name, smiles in molecules.items())


def test_a_fragment_has_the_bits_that_are_centred_in_it():
    arrays, _ = featurized(table(DRUGS))
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=1024)
    for name in DRUGS:
        rows = arrays["bag_ids"] == name
        molecule = Chem.MolFromSmiles(arrays["smiles"][rows][0])
        details = rdFingerprintGenerator.AdditionalOutput()
        details.AllocateAtomToBits()
        generator.GetFingerprint(molecule, additionalOutput=details)
        bits = dict(enumerate(details.GetAtomToBits()))
        pieces = Chem.GetMolFrags(BRICS.BreakBRICSBonds(molecule))
        expected = [sorted({bit for atom in piece for bit in bits.get(atom, ())}) for piece in pieces]
        assert sorted(np.flatnonzero(row).tolist() for row in arrays["features"][rows]) == sorted(expected)
    assert "*c1ccc(O)cc1" in arrays["instance_names"]
    assert set(arrays["scaffold"]) == {"c1ccccc1", "c1ccc2ccccc2c1", "(acyclic)"}


@pytest.mark.parametrize("kind", ["fragments", "atoms", "whole"])
def test_the_instances_together_are_the_usual_fingerprint(kind):
    arrays, _ = featurized(table(DRUGS), bits=256, **{"as": kind})
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=256)
    for name, smiles in DRUGS.items():
        expected = generator.GetFingerprintAsNumPy(Chem.MolFromSmiles(smiles))
        np.testing.assert_array_equal(arrays["features"][arrays["bag_ids"] == name].max(axis=0), expected)
    assert json.loads(arrays["recipe"].item())["as"] == kind


@pytest.mark.parametrize(
    ("salt", "parent"),
    [
        ("[Cl-].[NH3+]CCc1ccccc1", "c1ccccc1CCN"),
        ("[Na]OC(=O)c1ccccc1", "OC(=O)c1ccccc1"),
        ("CCN.Cc1ccc(cc1)S(=O)(=O)O", "NCC"),  # The tosylate is the larger part.
        ("CC(=O)[O-].[Na+]", "CC(O)=O"),  # Both parts are on the list of salts.
    ],
)
def test_a_salt_gives_its_parents_bag(salt, parent):
    (salted, codes), (plain, _) = featurized(table({"a": salt})), featurized(table({"a": parent}))
    assert codes == ["salts-removed"]
    for name in plain.keys() - {"findings"}:
        np.testing.assert_array_equal(salted[name], plain[name])


def test_an_sdf_and_a_smi_file_give_what_the_table_gives():
    with Chem.SDWriter("made.sdf") as writer:
        for name, smiles in DRUGS.items():
            molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
            molecule.SetProp("_Name", name)
            molecule.SetProp("pKi", str(len(name)))
            writer.write(molecule)
    from_table, _ = featurized(table(DRUGS))
    from_sdf, _ = featurized(Path("made.sdf").read_text(), "in.sdf")
    from_smi, _ = featurized("".join(f"{smiles}\t{name}\n" for name, smiles in DRUGS.items()), "in.smi")
    for name, array in from_table.items():
        np.testing.assert_array_equal(from_sdf[name], array)
        np.testing.assert_array_equal(from_smi[name], array)
    assert from_sdf["pKi"].tolist() == [str(len(name)) for name in from_sdf["bag_ids"]]


def test_every_bad_row_is_listed_or_skipped(cli):
    bad = {"ring": "C1CC", "valence": "CC(C)(C)(C)C", "empty": "", "space": "CC O", "dash": "CCO\u2013"}
    Path("in.csv").write_text(table(DRUGS | bad), encoding="utf-8")
    refused = cli("featurize", "molecules", "in.csv", "--out", "out.npz", fails=True).stderr
    assert not Path("out.npz").exists()
    skipped = cli("featurize", "molecules", "in.csv", "--out", "out.npz", "--skip-unmatched").stderr
    for row, name in enumerate(bad, len(DRUGS) + 2):
        assert f"row {row}, '{name}'" in refused and f"row {row}, '{name}'" in skipped
    assert set(np.load("out.npz")["bag_ids"]) == set(DRUGS)


def test_conformers_differ_and_depend_on_the_seed_alone():
    def conformers(molecules, seed):
        arrays, _ = featurized(table(molecules), conformers=2, seed=seed, **{"as": "conformers"})
        return arrays["features"][arrays["bag_ids"] == "a"]

    first = conformers({"a": "NCCCCO"}, 0)
    assert not np.allclose(first[0], first[1])
    np.testing.assert_array_equal(conformers({"b": "CCO", "a": "OCCCCN"}, 0), first)
    assert not np.allclose(conformers({"a": "NCCCCO"}, 1), first)


def test_processes_give_what_one_gives(monkeypatch):
    monkeypatch.setattr(featurize, "_MOLECULES_IN_A_TASK", 1)
    monkeypatch.setattr(featurize, "_TASKS_FOR_A_PROCESS", 1)
    (alone, _), (shared, _) = featurized(table(DRUGS)), featurized(table(DRUGS), cores=2)
    for name, array in alone.items():
        np.testing.assert_array_equal(shared[name], array)


def test_other_columns_are_kept_whatever_their_headers():
    text = "Structure;name;features;scaffold;file\nCCO;x;007;A;a.txt\nc1ccccc1;x;1,5;B;\n"
    arrays, codes = featurized(text, **{"as": "whole"})
    assert set(codes) == {"smiles-column", "molecules-unnamed", "molecule-column-renamed"}
    assert arrays["bag_ids"].tolist() == ["in-2", "in-3"]
    assert arrays["given_features"].tolist() == ["007", "1,5"] and arrays["file"].tolist() == ["a.txt", ""]
    assert arrays["scaffold"].tolist() == ["A", "B"] and arrays["murcko_scaffold"][1] == "c1ccccc1"


def test_two_rows_of_one_name_are_refused(cli):
    Path("in.csv").write_text("bag,smiles\na,CCO\nb,CCN\na,CCC\n")
    assert (
        "'a' (row 2, row 4)" in cli("featurize", "molecules", "in.csv", "--out", "o.npz", fails=True).stderr
    )


def test_replicates_are_averaged_by_structure(cli):
    rows = ["a;CCO;5,5;x", "b;CCN;>9;x", "a;OCC;6;x", "a2;CCO.O;;x", "b;NCC;7;x", "c;CCC;1;y"]
    Path("in.csv").write_text("\n".join(["Cmpd No.;smiles;pKi;series", *rows]))
    command = ("featurize", "molecules", "in.csv", "--as", "whole", "--out", "o.npz")
    assert "'Cmpd No.'" in cli(*command).stderr
    assert "--average" in cli(*command, "--bag", 1, fails=True).stderr
    cli(*command, "--bag", 1, "--average")
    with np.load("o.npz") as arrays:
        kept = [arrays[name].tolist() for name in ("bag_ids", "pKi", "series")]
    assert kept == [["a", "b", "c"], ["5.75", "", "1"], ["x", "x", "y"]]
    assert "structures differ" in cli(*command, "--bag", "series", "--average", fails=True).stderr


def test_what_was_left_out_or_changed_travels_with_the_file():
    rows = ["a,CCO.[Na+],1", "b,C1CC,1", "c,CCN,0", "d,CCC,1", "e,CCCC,0"]
    arrays, _ = featurized("\n".join(["compound,smiles,label", *rows]), skip=True)
    data = read_dataset(DataSpec("out.npz"), None)
    assert {"molecules-skipped", "salts-removed"} <= {finding.code for finding in data.findings}
    assert "findings" not in data.bag_columns and "seed" not in json.loads(arrays["recipe"].item())


def test_a_missing_library_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    assert ".[molecules]" in cli("featurize", "molecules", "in.csv", "--out", "o.npz", fails=True).stderr
