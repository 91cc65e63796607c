"""The stored form: what goes in comes out, and what is not declared is refused."""

import dataclasses
import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from reference.core import Policy
from reference.snapshot.codec import decode, encode
from reference.snapshot.manifest import Manifest
from reference.snapshot.parts import Kind, kinds
from reference.snapshot.snapshot import from_files, sealed
from reference.snapshot.stored import Stored

ROOT = Path(__file__).parents[3]


@dataclasses.dataclass
class Exact:
    rows: object


@dataclasses.dataclass
class Approximate:
    rows: object
    probes: int = 8


KINDS = [Kind("exact", Exact, {"rows": "rows"}), Kind("approximate", Approximate, {"n": "rows", "probes": "probes"})]
keys = st.text() | st.sampled_from(["kind", "user.age", "entries"])
leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner) | st.dictionaries(keys, inner) | st.builds(Exact, inner) | st.builds(Approximate, inner)
    ),
    max_leaves=8,
)


def again(value):
    outline, arrays = encode(value, KINDS)
    return decode(json.loads(json.dumps(outline)), arrays, KINDS)


@given(values)
def test_any_value_comes_back_with_its_own_type(value):
    assert repr(again(value)) == repr(value)


def test_false_a_dotted_key_and_the_second_type_of_a_union_come_back():
    back = again({"flag": np.False_, "user.age": np.arange(3), "search": Approximate([]), "empty": {}})
    assert back.pop("user.age").tolist() == [0, 1, 2]
    assert repr(back) == repr({"flag": False, "search": Approximate([]), "empty": {}})


def test_the_stored_name_is_not_the_attribute_and_a_field_added_later_takes_its_default():
    assert encode(Approximate(1), KINDS)[0] == {"kind": "approximate", "n": 1, "probes": 8}
    assert decode({"kind": "approximate", "n": 1}, {}, KINDS) == Approximate(1, 8)


@pytest.mark.parametrize("value", [object(), np.array([{}]), {1: 2}, (1, 2)])
def test_what_has_no_stored_form_is_refused_when_saving(value):
    with pytest.raises(TypeError, match="no stored form"):
        encode(value, KINDS)


@pytest.mark.parametrize(
    ("kind", "message"),
    [(Kind("later", Exact, {}), 'the kind "later"'), (Kind("forest", Exact, {"later": "rows"}), 'the field "later"')],
)
def test_a_part_from_a_later_release_is_refused_with_the_remedy(loans_snapshot, monkeypatch, kind, message):
    with monkeypatch.context() as later:
        later.setattr("reference.snapshot.stored.kinds", lambda: [kind])
        files = Stored.of(loans_snapshot.manifest, {"scorer": Exact(1)}).files()
    with pytest.raises(reference.InputError, match=f"{message}.*Upgrade it"):
        from_files(files["manifest.json"], files["arrays.npz"], "it")


def test_a_manifest_from_a_later_release_is_not_called_damaged(loans_snapshot):
    class LaterPolicy(Policy):
        novelty: int = 1

    class Later(Manifest):
        policy: LaterPolicy

    manifest = Later(**dict(loans_snapshot.manifest) | {"policy": LaterPolicy()})
    files = Stored.of(manifest, {"scorer": loans_snapshot.scorer, "baseline": loans_snapshot.baseline}).files()
    with pytest.raises(reference.InputError, match=r'the field "policy\.novelty", which this release does not know'):
        from_files(files["manifest.json"], files["arrays.npz"], "it")


def test_every_attribute_of_every_part_is_stored():
    assert len({kind.tag for kind in kinds()}) == len(kinds())
    for kind in kinds():
        attributes = dataclasses.fields(kind.type) if dataclasses.is_dataclass(kind.type) else ()
        assert sorted(kind.fields.values()) == sorted(field.name for field in attributes), kind.tag


def test_the_manual_lists_each_kind_with_its_fields():
    page = (ROOT / "docs/reference/stored-formats.md").read_text()
    rows = re.findall(r"^\| `([\w:]+)` \| (.*?) \|", page, re.MULTILINE)
    listed = {tag: set(re.findall(r"`(\w+)`", fields)) for tag, fields in rows}
    declared = {kind.tag: set(kind.fields) for kind in kinds() if kind.tag in listed or "signal:" not in kind.tag}
    assert listed == declared


def test_a_snapshot_of_format_1_can_be_sealed_again_in_the_current_one():
    old = reference.load(ROOT / "tests/samples/release-1/snapshots/surrogate")
    new = from_files(*reversed(sealed(old.manifest, old.scorer, old.baseline).files().values()), "it")
    row = {name: [1] for name in old.manifest.inputs.names}
    assert (old.manifest.format, new.manifest.format) == (1, 2)
    assert new.score(row).risk == old.score(row).risk


def npy(header):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header


@pytest.mark.parametrize(
    "content",
    [
        npy(b"{'descr': '<f8', 'fortran_order': False, 'shape': (2,"),
        npy(b"{'descr': '<f8', 'fortran_order': False, 'shape': (%d,)}" % 10**16),
        b"not an array",
    ],
    ids=["an open bracket", "a vast shape", "no array"],
)
def test_an_array_that_cannot_be_read_is_refused_as_damage(content):
    with zipfile.ZipFile(arrays := io.BytesIO(), "w") as archive:
        archive.writestr("0.npy", content)
    with pytest.raises(reference.InputError, match="it is damaged"):
        from_files(b'{"format": 2, "id": "0"}', arrays.getvalue(), "it")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda scorer: 5, "it has no scorer"),
        (lambda scorer: dataclasses.replace(scorer, encoder=scorer.risk_model), '"encoder" of its scorer'),
        (lambda scorer: dataclasses.replace(scorer, row_names=None), '"row_names" of its scorer'),
    ],
)
def test_a_part_in_the_wrong_place_is_refused_though_the_checksum_is_right(loans_snapshot, change, cause):
    parts = {"scorer": change(loans_snapshot.scorer), "baseline": loans_snapshot.baseline}
    files = Stored.of(loans_snapshot.manifest, parts).files()
    with pytest.raises(reference.InputError, match=f"damaged.*{cause}"):
        from_files(files["manifest.json"], files["arrays.npz"], "it")
