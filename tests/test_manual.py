"""The manual's walk-throughs run as they are written, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RESULTS = {
    "papers": ["table-6.tex", "iris.png"],
    "molecules": ["results/pages/compare-molecules.html", "table.tex", "roc.pdf", "predictions.csv"],
    "slides": ["tumour.milrun", "patches.csv", "maps/P1-001a.png", "maps/P1-001a.geojson"],
}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("guide", sorted((ROOT / "docs" / "guides").glob("*.md")), ids=lambda page: page.stem)
def test_a_walk_through_runs(cli, guide):
    shutil.copytree(ROOT / "docs" / "examples", "docs/examples")
    for line in "".join(blocks(guide, "sh")).replace("\\\n", "").splitlines():
        command, _, redirected = line.partition(" > ")
        program, *arguments = shlex.split(command, comments=True)
        assert program == "milrun"
        output = cli(*arguments).stdout
        if redirected:
            Path(redirected.split()[0]).write_text(output, encoding="utf-8")
    assert all(Path(name).stat().st_size for name in RESULTS[guide.stem])


@pytest.mark.parametrize("page", ["README.md", "docs/reference/python.md"])
def test_python_examples_run(page):
    names = {}
    exec("".join(blocks(ROOT / page, "python")), names)
    assert len(names["data"].ids) == 92


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_every_page_is_linked():
    linked, broken = {ROOT / "README.md"}, []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
    assert set(PAGES) <= linked
