import inspect
import re
from pathlib import Path

import pytest

import reference

PAGE = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore:The measures show no gain")
def test_the_examples_run_and_their_assertions_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_every_public_name_and_argument_is_described():
    callables = (reference.fit, reference.measure, reference.RejectOption, reference.Snapshot.score, reference.Verdicts)
    names = {name for function in callables for name in inspect.signature(function).parameters} - {"self"}
    assert not {*names, *reference.__all__} - set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
