"""A snapshot's two files, and the checksum that is its id."""

import hashlib
import io
import json
from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.snapshot.codec import decode, encode
from reference.snapshot.manifest import FORMAT, Manifest
from reference.snapshot.parts import kinds
from reference.snapshot.upgrades import outline_of_format_1

MANIFEST, ARRAYS = "manifest.json", "arrays.npz"
_OUTLINE = "outline"
_TOP = {"scorer": "scorer", "baseline": "baseline", "columns": "column_baseline"}  # the parts, with their kinds


class Stored(NamedTuple):
    """The files' content. A snapshot keeps it, sharing the arrays, so that saving never changes its format or id."""

    manifest: dict[str, Any]
    arrays: dict[str, Any]

    @classmethod
    def of(cls, manifest: Manifest, parts: dict[str, Any]) -> "Stored":
        outline, arrays = encode(parts, kinds())
        arrays[_OUTLINE] = np.frombuffer(json.dumps(outline).encode(), np.uint8)
        fields = json.loads(manifest.model_dump_json()) | {"format": FORMAT}
        return cls(fields | {"id": _checksum(fields, arrays)}, arrays)

    @classmethod
    def read(cls, manifest: bytes, arrays: bytes, name: str) -> "Stored":
        fields = json.loads(manifest)
        if fields["format"] not in range(1, FORMAT + 1):
            raise InputError(
                f"{name} has format {fields['format']!r}, and this release reads up to {FORMAT}. Upgrade it."
            )
        stored = cls(fields, _unpacked(arrays, name))
        if _checksum(*stored) != fields["id"]:
            raise ValueError("its content does not match its id")
        return stored

    def parts(self) -> Any:
        is_old = self.manifest["format"] == 1
        outline = outline_of_format_1(self.arrays) if is_old else json.loads(self.arrays[_OUTLINE].tobytes())
        parts, types = decode(outline, self.arrays, kinds()), {kind.tag: kind.type for kind in kinds()}
        for name, tag in _TOP.items():
            if not isinstance(part := dict(parts).get(name), types[tag]) and (part is not None or name != "columns"):
                raise ValueError(f"it has no {tag}")
        return parts

    def files(self) -> dict[str, bytes]:
        """The manifest comes last, so that a folder with a manifest is whole."""
        packed = io.BytesIO()
        np.savez(packed, **self.arrays)
        manifest = json.dumps(self.manifest, indent=2, ensure_ascii=False).encode() + b"\n"
        return {ARRAYS: packed.getvalue(), MANIFEST: manifest}


def _unpacked(content: bytes, name: str) -> dict[str, Cells]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
    except MemoryError as error:
        raise InputError(f"{name} is damaged, or too large for this machine: {error}.") from error
    except Exception as error:  # NumPy lets through whatever zipfile, zlib and Python's own parser raise
        raise ValueError(f"{ARRAYS} cannot be read ({quoted(error, 200)})") from error
    for key in (key for key, array in arrays.items() if not isinstance(array, np.ndarray)):
        raise ValueError(f"{quoted(key)} in {ARRAYS} is no array")
    return arrays


def _checksum(manifest: dict[str, Any], arrays: dict[str, Cells]) -> str:
    # Warnings are left out with the time, since they speak of how the file was saved and not of what was learned.
    fixed = {name: value for name, value in manifest.items() if name not in ("id", "created_at", "warnings")}
    digest = hashlib.sha256(json.dumps(fixed, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:20]


def shared_arrays(arrays: dict[str, Cells], held: Iterable[Cells]) -> dict[str, Cells]:
    """The same, with each array replaced by an equal one that is already held."""
    alike: dict[tuple[str, tuple[int, ...]], list[Cells]] = {}
    for array in held:
        alike.setdefault((array.dtype.str, array.shape), []).append(array)

    def twin(array: Cells) -> Cells:
        candidates, has_gaps = alike.get((array.dtype.str, array.shape), ()), array.dtype.kind == "f"
        return next((one for one in candidates if np.array_equal(one, array, equal_nan=has_gaps)), array)

    return {name: twin(array) for name, array in arrays.items()}


def shared_part(new: Any, held: Any) -> Any:
    """`held` if they are equal, and else `new` with the parts that they share. Parts cache what they lay out."""
    if type(new) is not type(held) or new is held:
        return new
    if isinstance(new, list) and len(new) == len(held):
        items = list(map(shared_part, new, held))
        return held if all(item is other for item, other in zip(items, held, strict=True)) else items
    if is_dataclass(new) and not isinstance(new, type):
        parts = {field.name: shared_part(getattr(new, field.name), getattr(held, field.name)) for field in fields(new)}
        return held if all(part is getattr(held, name) for name, part in parts.items()) else replace(new, **parts)
    return held if isinstance(new, str | int | float) and new == held else new
