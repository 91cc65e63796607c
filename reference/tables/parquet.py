"""The columns of a Parquet file."""

import glob
from pathlib import Path
from typing import Any

from reference.core import limits
from reference.core.errors import InputError, quoted


def read_parquet(path: Path) -> list[tuple[str, Any]]:
    import duckdb  # a worker reads no tables, and is spared the memory

    try:
        with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
            db.execute("SET enable_progress_bar = false")
            relation = db.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
            limits.check_rows(str(path), *relation.shape)
            return list(relation.fetchnumpy().items())
    except duckdb.Error as error:
        raise InputError(f"{path} cannot be read as Parquet: {quoted(' '.join(str(error).split()), 300)}") from error
