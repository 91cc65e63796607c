"""The reference pages say what the code declares."""

import re

import pytest

from manual import declared
from manual.pages import generated
from reference.core import limits


@pytest.mark.slow
def test_no_generated_page_is_stale():
    stale = [path.name for path, text in generated().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `make docs`, and commit what it writes."


def test_each_page_that_the_code_names_exists():
    folders = (declared.ROOT / name for name in ("benchmarks", "deploy", "monitor", "reference"))
    files = (
        path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".yaml", ".yml", ".cfg")
    )
    named = {page for path in files for page in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(encoding="utf-8"))}
    assert "docs/runbook.md" in named
    assert {page for page in named if not (declared.ROOT / page).exists()} == set()


def test_every_limit_of_the_library_is_described():
    described = [limit.value for limit in declared.limits("reference.core.limits")]
    assert described == [value for name, value in vars(limits).items() if name.isupper()]
