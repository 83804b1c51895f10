"""The manual is true: its examples run, its studies are valid and its links lead somewhere."""

import os
import re
import shlex
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import jsonschema
import pytest
import typer
import yaml
from markdown_it import MarkdownIt

from qverdict.cli.commands import app
from qverdict.cli.schema import study_schema
from qverdict.config.settings import Study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND_PAGE = ROOT / "docs/command.md"
NOT_A_STUDY = {"executor", "jobs", "default-resources", "set-resources", "set-threads", "channels"}


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    """The language, first line and text of each fenced block."""
    fences = (token for token in tokens(page) if token.type == "fence")
    return [(f.info, f.map[0] + 2, f.content) for f in fences if f.info in languages]


def anchors(page):
    every = tokens(page)
    titles = (every[at + 1].content for at, t in enumerate(every) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def script(page, forks):
    """A page's examples as one program. Only the command's page has shell lines fit to run."""
    lines = ["import subprocess as _subprocess"]
    for language, line, text in blocks(page, "python", *["sh"] * (page == COMMAND_PAGE)):
        if language == "sh":
            text = f'qverdict() {{ {shlex.join(forks.command)} qverdict "$@"; }}\n{text}'
            lines.append(f"_subprocess.run(['sh', '-exc', {text!r}], check=True)")
        else:  # Padded, so that a traceback shows the page's own lines.
            padded = "\n" * (line - 1) + text
            lines.append(f"exec(compile({padded!r}, {str(page)!r}, 'exec'))")
    return "\n".join(lines)


def check_study(settings):
    Study.checked(settings)
    jsonschema.validate(settings, study_schema())


def name(path):
    return path.name


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_the_examples_run_in_order_in_an_empty_folder(page, forks, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    (tmp_path / "examples.py").write_text(script(page, forks), encoding="utf-8")
    env = {"PATH": path, "MPLBACKEND": "agg"}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    done = forks.run("examples", cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=f"{page.name}:{line}")
        for page in PAGES
        for _, line, text in blocks(page, "yaml")
        if NOT_A_STUDY.isdisjoint(re.findall(r"^([\w-]+):", text, re.M))
    ],
)
def test_a_yaml_block_is_a_study_or_part_of_one(text):
    settings = yaml.safe_load(text)
    named = [constraint["dataset"] for constraint in settings.get("constraints", [])] or ["yeast"]
    check_study({"datasets": {dataset: {"bundled": "yeast3"} for dataset in named}} | settings)


@pytest.mark.parametrize("file", sorted((ROOT / "config").glob("*.yaml")), ids=name)
def test_a_shipped_study_is_valid(file):
    check_study(yaml.safe_load(file.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name)
def test_relative_links_resolve(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    links = [urlsplit(url) for t in inline if (url := t.attrGet("href") or t.attrGet("src"))]
    broken = []
    for link in (link for link in links if not link.scheme):
        target = page.parent / unquote(link.path) if link.path else page
        section = link.fragment and target.suffix == ".md"
        if not target.exists() or (section and unquote(link.fragment) not in anchors(target)):
            broken.append(link.geturl())
    assert not broken


def test_every_command_and_option_is_documented():
    words = set(re.findall(r"[\w-]+", COMMAND_PAGE.read_text(encoding="utf-8")))
    for command, described in typer.main.get_command(app).commands.items():
        options = [p.opts for p in described.params if p.param_type_name == "option"]
        assert command in words
        assert not [spellings for spellings in options if words.isdisjoint(spellings)]
