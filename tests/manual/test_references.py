"""The reference pages say what the code declares."""

import pytest

from manual import declared
from manual.pages import generated
from reference.core import limits


@pytest.mark.slow
def test_no_generated_page_is_stale():
    stale = [path.name for path, text in generated().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `make docs`, and commit what it writes."


def test_every_limit_of_the_library_is_described():
    described = [limit.value for limit in declared.limits("reference.core.limits")]
    assert described == [value for name, value in vars(limits).items() if name.isupper()]
