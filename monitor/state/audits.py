"""The audits of accepted records, for the live check."""

import numpy as np

from monitor.state.database import Database
from reference.stats import Audits

DETECTOR_AUDITS = 20_000


def accepted_audits(database: Database) -> Audits:
    rows = database.query(
        """SELECT label NOT NULL, label NOT NULL AND label IS NOT prediction
           FROM records INDEXED BY audits LEFT JOIN labels USING (id)
           WHERE audit AND accepted AND NOT reused ORDER BY seq DESC LIMIT ?""",
        DETECTOR_AUDITS,
    )
    labeled, wrong = np.array(rows[::-1], dtype=bool).reshape(-1, 2).T
    return Audits(labeled, wrong)
