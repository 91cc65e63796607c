"""A clean reference, and whether another tool's export of it is read as the same rows."""

import numpy as np

from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.table import as_table
from tests.reference.samples import loans

CLEAN = loans(60).assign(id=[f"r{row}" for row in range(60)])


def read(table, **options):
    return labeled_rows(as_table(table), Options.of(**options))


def assert_same_rows(table, expected=CLEAN, **options):
    """Returns the warnings."""
    (found, roles), wanted = read(table, **options), read(expected)[0]
    for name, values in (vars(wanted.records) | vars(wanted)).items():
        if name != "records":
            own = getattr(found, name, None) if hasattr(found, name) else getattr(found.records, name)
            if values.dtype.kind == "f":
                np.testing.assert_allclose(own, values, atol=1e-12, err_msg=name)
            else:
                assert own.tolist() == values.tolist(), name
    return "\n".join(roles.warnings)
