"""Runs each page's examples in order, in one folder, as a reader would."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from bench.contracts import NEEDS

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run[^\n]*\n)?```(python|sh|toml|text)\n(.*?)```", re.S)


def examples(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [(language, code) for excuse, language, code in blocks if not excuse]


def words_and_numbers(output):
    """Without times, which differ from run to run."""
    untimed = re.sub(r"[\d.]+ m?s\b", "", output)
    found = re.findall(r"(\d+\.\d+|\d+(?=%))|([\w-]+)", untimed)
    return [float(number) if number else word for number, word in found]


def assert_printed(shown, printed):
    """In order, and numbers to 3%. Other versions of a library may add a caution in between."""
    remaining = iter(words_and_numbers(printed))
    for item in words_and_numbers(shown):
        expected = pytest.approx(item, rel=0.03) if isinstance(item, float) else item
        assert expected in remaining, f"the page shows {item}, but this was printed:\n{printed}"


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(project, page):
    """A `text` block is what the example before it prints."""
    script = printed = ""
    for language, code in examples(page):
        if file := re.match(r"# (\w+\.(?:py|toml))\n", code):
            project.write(file[1], code)
        elif language == "python":
            script += code
            printed = subprocess.check_output([sys.executable, "-c", script], text=True)
        elif language == "text":
            assert_printed(code, printed)
        elif language == "toml":
            pytest.fail("start the example with `# NAME.toml`, and run it")
        else:
            for words in re.findall(r"^python -m bench (.*)", code, re.M):
                done = project.cli(*shlex.split(words, comments=True))
                assert done.returncode == 0, done.stdout + done.stderr
                printed = done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_every_need_of_a_metric_is_documented():
    manual = (CHECKOUT / "docs/plugins.md").read_text("utf-8")
    assert [need for need in NEEDS if f"`{need}`" not in manual] == []
