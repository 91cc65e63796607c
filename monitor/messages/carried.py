"""A record inside another message. Review messages and labels carry one in the same fields."""

from typing import Any

from msgspec import UNSET

from monitor.messages.record import Record
from reference.core import as_name


class CarriesRecord:
    __slots__ = ()

    @property
    def complete(self: Any) -> bool:
        """Withheld features would pass for missing ones, so such a record cannot be fitted."""
        return isinstance(self.features, dict | list) and not {"features", "probabilities"} & set(self.withheld or ())

    def record(self: Any) -> Record:
        features = self.features or {}
        if isinstance(features, list) and self.feature_names and len(features) == len(self.feature_names):
            features = dict(zip(self.feature_names, features, strict=True))
        prediction, probabilities, confidence, context = (
            None if part is UNSET else part
            for part in (self.prediction, self.probabilities, self.confidence, self.context)
        )
        return Record(self.id, features, prediction, probabilities, confidence, as_name(self.model_version), context)
