"""The text of each generated page. A template in templates/ holds the page's own prose, and lays out the tables."""

import os
import re
from pathlib import Path

import jinja2

from manual import declared

DOCS = declared.ROOT / "docs"
REFERENCE, RUNBOOK, TEMPLATES = DOCS / "reference", DOCS / "runbook.md", Path(__file__).with_name("templates")


def generated() -> dict[Path, str]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"cell": _cell, "linked": _linked, "number": "{:,}".format}
    worker, curator = declared.offered("worker"), declared.offered("curator")
    environment.globals |= {"code": declared, "worker": worker, "curator": curator}
    pages = {}
    for name in (path.stem for path in TEMPLATES.glob("*.md.jinja")):
        note = f"<!-- `make docs` writes this page from the code and manual/templates/{name}.jinja. -->\n\n"
        title, _, rest = environment.get_template(f"{name}.jinja").render().partition("\n\n")
        pages[REFERENCE / name] = f"{title}\n\n{note}{rest.rstrip()}\n"
    return pages | {RUNBOOK: _runbook()}


def _runbook() -> str:
    """As it is written by hand, but that each entry opens with its rule's severity and description."""
    rules = {rule["alert"]: rule for rule in declared.alerts()}

    def opening(entry: re.Match[str]) -> str:
        rule = rules[entry[1]]
        return f"### {entry[1]}\n\n**{rule['labels']['severity'].title()}.** {rule['annotations']['description']}\n\n"

    entry = r"^### (Hardness\w+)\n\n(?:\*\*(?:Critical|Warning)\.\*\* .*\n\n)?"
    return re.sub(entry, opening, RUNBOOK.read_text(encoding="utf-8"), flags=re.MULTILINE)


def _cell(text: str) -> str:
    return re.sub(r"([\\|]|(?<=_)\*)", r"\\\1", text)


def _linked(text: str) -> str:
    """The code names a page by its path. Here that becomes a link, under the page's title."""

    def link(path: re.Match[str]) -> str:
        page = DOCS / path[1]
        source = TEMPLATES / f"{page.name}.jinja" if page.parent == REFERENCE else page
        title = source.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        return f"[{title}]({Path(os.path.relpath(page, REFERENCE)).as_posix()})"

    return re.sub(r"docs/([\w/-]+\.md)", link, text)
