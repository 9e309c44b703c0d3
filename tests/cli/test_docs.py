"""The docs' commands and examples are run, and their links followed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from logs import cli
from typer.main import get_command
from typer.testing import CliRunner

import tlsync
from tlsync.cli.commands import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a network, a person or a pipe, so only their usage is checked.
NOT_RUN = re.compile(r"://|\$|--watch|--open|--reader|--pattern| - ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    lines = re.findall(
        r"^(?: {4})?(?:.* \| |scripts/)?tlsync ((?:to-|ex|ins|form).*)", page.read_text(), re.M
    )
    return [line for line in lines if "`" not in line]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_commands(page):
    for line in commands(page):
        name, *arguments = shlex.split(line, comments=True)
        get_command(app).commands[name].make_context(name, list(arguments))
        folder = arguments[0] if arguments else "examples/"
        if NOT_RUN.search(line) or not (folder.endswith("/") or os.path.exists(folder)):
            continue
        if folder.endswith("/") and folder != "examples/":
            shutil.copytree("examples", Path(folder, "vision", "digits"), dirs_exist_ok=True)
        result = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page):
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(blocks(page, "python"))], capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def test_every_option_and_reader_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    options = {o for c in get_command(app).commands.values() for p in c.params for o in p.opts}
    assert [o for o in options if o.startswith("--") and o not in manual] == []
    assert [f.name for f in tlsync.formats() if f"| `{f.name}` |" not in manual] == []


def test_the_reader_from_the_docs_is_found_and_used(tmp_path):
    page = ROOT / "docs" / "writing-a-reader.md"
    (source,) = blocks(page, "python")
    assert len(source.splitlines()) < 40
    installed = tmp_path / "site" / "gauge_reader-1.0.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: gauge-reader\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[tlsync.readers]\ngauge = gauge_reader\n")
    (installed.parent / "gauge_reader.py").write_text(source)
    Path("job.gauge").write_text(blocks(page, "text")[0])
    environment = os.environ | {"PYTHONPATH": str(installed.parent)}
    assert cli("formats", env=environment).stdout.startswith("gauge")
    cli("export", "job.gauge", "--out", "points.csv", env=environment)
    assert "job,eval/accuracy,100,0.42" in Path("points.csv").read_text().replace('"', "")
