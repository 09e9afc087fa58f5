import re
import shlex
import shutil
from pathlib import Path

import pytest

from bestwhere.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return str(page.relative_to(ROOT))


def words(text):
    return " ".join(text.replace("─", "").split())


def run_console(block, capfd):
    """Run each command, and check any output shown under it; "..." stands for omitted lines."""
    for session in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        line, _, shown = session.partition("\n")
        program, *arguments = shlex.split(line, comments=True)
        assert program == "bestwhere"
        status, printed = main(arguments), capfd.readouterr()
        assert status == 0, printed.err
        for part in re.split(r"^\.\.\.$", shown, flags=re.MULTILINE):
            assert words(part) in words(printed.out + printed.err)


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=name_of)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    namespace = {}
    for language, block in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(block, name_of(page), "exec"), namespace)
        else:
            run_console(block, capfd)


def test_links_lead_somewhere_and_the_readme_reaches_every_page():
    def targets(page):
        links = re.findall(r"\]\((?!https?:)([^)#\s]+)", text_of(page))
        return {(page.parent / link).resolve() for link in links}

    assert [target for page in PAGES for target in targets(page) if not target.exists()] == []
    assert set(PAGES[1:]) - targets(PAGES[0]) == set()
