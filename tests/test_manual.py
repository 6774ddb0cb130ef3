"""The manual's guides run as they are written and print what they show, and its links lead somewhere."""

import io
import math
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [ROOT / "README.md", ROOT / "docs" / "index.md", *sorted((ROOT / "docs" / "guides").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"\d+\.\d+")
SETTING_UP = ("pip", "make")
WRITING_FLAGS = ("--out", "--instances", "--heatmaps")


def run_commands(cli, text):
    printed = ""
    for line in text.replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        if not words or words[0] in SETTING_UP:
            continue
        assert words[0] == "milrun", line
        redirected = words[-1] if words[-2] == ">" else None
        result = cli(*words[1 : -2 if redirected else None])
        printed += result.output
        if redirected:
            Path(redirected).write_text(result.stdout, encoding="utf-8")
        assert all(Path(words[k + 1]).exists() for k, word in enumerate(words) if word in WRITING_FLAGS), line
    return printed


def pieces(text):
    """Words, numbers and signs. Spaces and the rules of tables do not count."""
    return re.findall(r"\d+\.\d+|\w+|[^\w\s-]", text)


def agree(shown, printed):
    """Models that learn in single precision give other last digits on other processors."""
    if NUMBER.fullmatch(shown) and NUMBER.fullmatch(printed):
        last_digit = 10.0 ** -len(shown.partition(".")[2])
        return math.isclose(float(shown), float(printed), rel_tol=0.005, abs_tol=1.5 * last_digit)
    return shown == printed


def first_missing(shown, printed):
    """The first passage that was not printed in its turn. Three dots stand for anything."""
    rest = pieces(printed)
    for passage in shown.split("..."):
        wanted = pieces(passage)
        starts = range(len(rest) - len(wanted) + 1)
        start = next((k for k in starts if all(map(agree, wanted, rest[k : k + len(wanted)]))), None)
        if start is None:
            return passage
        rest = rest[start + len(wanted) :]
    return None


def test_a_wrong_or_misplaced_output_is_noticed():
    printed = "model  AUC\n-----  ---\nauto   0.912\nknn    0.650\n"
    assert first_missing("model AUC\n...\nknn 0.651", printed) is None
    assert first_missing("auto 0.892", printed) == "auto 0.892"
    assert first_missing("knn...auto", printed) == "auto"


@pytest.mark.parametrize("guide", GUIDES, ids=lambda page: page.stem)
def test_a_guide_runs_and_prints_what_it_shows(cli, guide):
    shutil.copytree(ROOT / "docs" / "examples", "docs/examples")
    names, printed, n_compared = {}, None, 0
    for not_run, language, text in BLOCK.findall(guide.read_text(encoding="utf-8")):
        if not_run:
            printed = None
        elif language == "sh":
            printed = run_commands(cli, text)
        elif language == "python":
            with redirect_stdout(io.StringIO()) as output:
                exec(text, names)
            printed = output.getvalue()
        elif language == "text" and printed is not None:
            missing = first_missing(text, printed)
            assert missing is None, f"The guide shows:\n{missing}\n\nIt printed:\n{printed}"
            n_compared += 1
    assert n_compared


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_every_page_is_linked():
    linked, broken = {page for page in PAGES if page.name == "README.md"}, []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
    assert set(PAGES) <= linked


def test_the_worked_extensions_work_in_a_copy_of_the_code():
    shutil.copytree(ROOT / "milrun", "milrun")
    shutil.copytree(ROOT / "docs" / "examples", "docs/examples")
    program = ["from milrun.cli import main"]
    for _, language, text in BLOCK.findall((ROOT / "docs" / "extending.md").read_text(encoding="utf-8")):
        first, *lines = text.splitlines(keepends=True)
        if language == "diff":
            path, context, added = Path(first.split()[1]), lines[0][1:], [line[1:] for line in lines[1:]]
            source = path.read_text(encoding="utf-8")
            assert source.count(context) == 1, context
            path.write_text(source.replace(context, context + "".join(added)), encoding="utf-8")
        elif first.startswith("# milrun/"):
            Path(first.split()[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            program.append(text)
        elif language == "sh":
            program += [f"main({shlex.split(line)[1:]}, standalone_mode=False)" for line in text.splitlines()]
    done = subprocess.run([sys.executable, "-c", "\n".join(program)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(program) == 7
