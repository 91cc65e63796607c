"""What was learned from the training rows. It is fitted once, and every later snapshot takes it over."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from reference.core.arrays import Cells, Floats, Ints
from reference.core.values import objects
from reference.data.batch import Batch
from reference.measures.encoding.encoder import Encoder, Points
from reference.measures.search.base import Nearest
from reference.scoring.assessor import Assessment, Assessor
from reference.scoring.excerpts import Excerpts
from reference.scoring.signals import TRAINING_PREFIX


@dataclass(frozen=True)
class Training:
    encoder: Encoder  # a snapshot's encoder is this one, with columns added for what only the reference has
    assessor: Assessor
    row_names: Cells  # UTF-8
    column_means: Floats
    column_spreads: Floats
    digests: Ints  # of the features of every row, also of those that were not sampled; sorted
    source: str  # a digest of the file and the options that it came from; empty if it came from no file
    warnings: list[str]
    excerpts: Excerpts | None = None
    habits: Floats | None = None  # of the columns, if the rows are dated

    def assess_with(
        self, reference: Assessor, records: Batch, points: Points, columns: Ints, idle: Collection[str] = ()
    ) -> tuple[Assessment, Nearest, Nearest]:
        """The reference's assessment, with these rows' signals added, their measures, and the lesser distance.

        With the nearest rows of each. `columns` are those of the points that these rows have.
        """
        found, among_reference = reference.assess(records, points, idle, measured=False)
        judged = replace(records, predictions=objects([*reference.classes, None])[found.predicted])
        own_idle = {name.removeprefix(TRAINING_PREFIX) for name in idle if name.startswith(TRAINING_PREFIX)}
        own, nearest = self.assessor.assess(judged, points.only(columns), own_idle)
        # These rows have no opinion of a class that they lack, such as one that was added since.
        signals = {
            TRAINING_PREFIX + name: np.where(own.predicted >= 0, doubt, np.nan) for name, doubt in own.signals.items()
        }
        distance = np.minimum(found.distance, own.distance) if reference.measures else own.distance
        found = found._replace(distance=distance, signals=found.signals | signals, measures=own.measures)
        return found, among_reference, nearest
