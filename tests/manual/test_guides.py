"""Runs the examples of the tutorial and the guides, by the rules in harness/manual.py.

The guides go on from the tutorial, so they share its folder and its monitor. The examples that cannot be run are
checked as far as they can be: their settings must load, and their commands must parse.
"""

import contextlib
import inspect
import re
import shlex
import threading
import tomllib

import httpx
import pytest
import typer

import reference
from harness.manual import API, DOCS, METRICS, Reader, blocks, commands, is_shown, with_settings
from harness.monitors import total
from harness.programs import ROOT, program
from harness.reviews import Seat
from monitor.cli import app
from monitor.settings import Settings

PAGES = [
    ROOT / "README.md",
    DOCS / "tutorial.md",
    *sorted(DOCS.glob("guides/*.md")),
    *sorted(DOCS.glob("methods/*.md")),
]
DECISIONS, PYTHON = "guides/acting-on-decisions.md", "guides/python.md"
# A broken column would blur the figures of the guides after it, so it comes last.
GUIDES = sorted(
    {f"guides/{page.name}" for page in DOCS.glob("guides/*.md")} - {DECISIONS, PYTHON},
    key=lambda name: ("incidents" in name, name),
)


def get(address, path):
    return httpx.get(f"http://{address}/{path}", trust_env=False, timeout=30)


@pytest.fixture(scope="module")
def reader(kafka_broker, tmp_path_factory):
    """Has followed the tutorial."""
    program("curl")
    with contextlib.closing(Reader(tmp_path_factory.mktemp("manual"), kafka_broker)) as reader:
        reader.follow("tutorial.md")
        yield reader


@pytest.mark.slow
def test_the_tutorial_reviews_about_a_tenth_and_measures_the_error(reader):
    metrics = get(reader.addresses[METRICS], "metrics").text
    assert total(metrics, "records_total") == 2000
    assert total(metrics, "records_total", decision="invalid") == 0
    assert 120 <= total(metrics, "records_total", decision="review") <= 280
    assert total(metrics, "labels_total", outcome="labeled") > 0


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES)
def test_a_guides_examples_print_what_it_shows(reader, guide):
    reader.follow(guide)


@pytest.mark.slow
def test_a_held_prediction_gets_the_answer_of_whoever_reviews_it(reader):
    waiting, done = ["doubtful", "at-the-counter"], threading.Event()

    def review():
        while waiting and not done.wait(0.5):
            with contextlib.suppress(httpx.HTTPError):  # the guide restarts the monitor
                if get(reader.addresses[API], f"v1/decisions/{waiting[0]}").status_code != 202:
                    continue
                seat = Seat(reader.addresses[API])
                if record := seat.record():
                    said = {"id": record["id"], "digest": record["digest"], "label": "no"}
                    if seat.post("label", **said).is_success and record["id"] == waiting[0]:
                        waiting.pop(0)

    reviewer = threading.Thread(target=review)
    reviewer.start()
    try:
        reader.follow(DECISIONS)
    finally:
        done.set()
        reviewer.join()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The measures show no gain")
def test_the_examples_in_python_print_what_they_show(tmp_path):
    Reader(tmp_path).follow(PYTHON)


def test_the_guide_to_python_has_every_public_name_and_argument():
    callables = (reference.fit, reference.measure, reference.RejectOption, reference.Snapshot.score, reference.Verdicts)
    names = {name for function in callables for name in inspect.signature(function).parameters} - {"self"}
    in_code = " ".join(re.findall(r"`([^`\n]+)`", (DOCS / PYTHON).read_text(encoding="utf-8")))
    assert not {*names, *reference.__all__} - set(re.findall(r"\w+", in_code))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_settings_that_a_page_shows_load(page, tmp_path):
    def with_a_file(found):
        (file := tmp_path / found[1]).write_text(f"the secret in {found[1]}")
        return f'"{file}"'

    least = {"kafka": {"bootstrap_servers": "unused:1"}, "topics": {"input": "loans"}}
    for block in blocks(page):
        if block.language == "toml":
            text = re.sub(r'"/(?:run|etc)/\w+/([^"]+)"', with_a_file, block.text)
            Settings(**with_settings(least, tomllib.loads(text)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_that_a_page_shows_parse(page):
    lines = [line for block in blocks(page) if block.language in ("sh", "shell") for line in commands(block.text)]
    for line in lines:
        if found := re.search(r"(?:^|\| )hardness-monitor ([^|>]*)", line):
            command, words = typer.main.get_command(app), shlex.split(found[1], comments=True)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_parser(typer.Context(command)).parse_args(words)


def test_output_may_differ_from_a_page_only_in_figures_and_where_it_is_cut():
    shown = "Snapshot 0d2e1eb9fac0\n...\nIt is worse, by +4.3 points.\n"
    assert is_shown(shown, "Snapshot 77aa01b3c4de\n  more\nIt is worse,\nby +1,200.5 points.")
    assert not is_shown(shown, "Snapshot 77aa01b3c4de\nIt is better, by +4.3 points.")
    assert not is_shown(shown, "It is worse, by +4.3 points.\nSnapshot 77aa01b3c4de")
