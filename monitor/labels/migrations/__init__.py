"""The tables of the curator's database, as the scripts that make them.

Each script takes the database from the version before it to the one in its name. A released script never changes.
"""

from pathlib import Path

_SCRIPTS = sorted(Path(__file__).parent.glob("*.sql"), key=lambda path: int(path.name.partition("_")[0]))
MIGRATIONS = [path.read_text(encoding="utf-8") for path in _SCRIPTS]
