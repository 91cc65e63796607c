"""A program written against a release keeps working: nothing that the release offered is gone or changed."""

import json
import tomllib
from pathlib import Path

import pytest
from pydantic import BaseModel, SecretStr

from monitor.settings import load_settings
from tests.samples.surface import surface

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(scope="module")
def offered():
    return surface()


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("release-*/surface.json")), ids=lambda path: path.parent.name)
def test_every_name_flag_setting_route_field_and_series_is_still_there(offered, path):
    gone = {kind: set(entries) - set(offered[kind]) for kind, entries in json.loads(path.read_text()).items()}
    assert gone == {kind: set() for kind in offered}


def same_values(table, section, prefix=""):
    """Yields the name of each key, after checking it."""
    for key, written in table.items():
        value = getattr(section, key)
        if isinstance(value, BaseModel):
            yield from same_values(written, value, f"{prefix}{key}.")
            continue
        value = value.get_secret_value() if isinstance(value, SecretStr) else value
        assert written in (list(value) if isinstance(value, tuple) else value, str(value)), key
        yield prefix + key


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("release-*/monitor.toml")), ids=lambda path: path.parent.name)
def test_a_settings_file_with_every_key_means_what_it_says(path, tmp_path):
    (tmp_path / "secret").write_text("sesame\n")
    (tmp_path / "certificate").touch()
    text, checked = path.read_text().replace("{folder}", str(tmp_path)), set()
    as_avro = text.replace("#avro ", "").replace('"oip-v2"', '"avro"').replace("responses =", "# ")
    for variant in (text, as_avro):
        (tmp_path / "monitor.toml").write_text(variant)
        checked.update(same_values(tomllib.loads(variant), load_settings(tmp_path / "monitor.toml")))
    assert checked == {entry.split()[0] for entry in json.loads((path.parent / "surface.json").read_text())["settings"]}
