"""What a snapshot expects of a record."""

from collections.abc import Collection
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from reference.core.options import ColumnNames
from reference.core.values import BOOLEANS

Outputs = Literal["none", "prediction", "confidence", "probabilities"]  # each holds all that the one before does
_RICHNESS = ("none", "prediction", "confidence", "probabilities")
_NEGATIVE_AND_POSITIVE = (*BOOLEANS, ("no", "yes"), ("n", "y"), ("-1", "1"), ("negative", "positive"))


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Feature(Frozen):
    name: str
    kind: Literal["number", "text", "embedding", "free_text"]  # "text" is a category
    width: int = 1


class Schema(Frozen):
    features: tuple[Feature, ...]
    positions: tuple[str, ...]  # the order of features sent as an array; it includes columns ignored automatically
    outputs: Outputs
    classes: tuple[str, ...] = ()  # that probabilities may leave out; with none, they must sum to 1
    costed: tuple[str, ...] = ()  # the classes with a cost of their own
    amounts: tuple[str, ...] = ()  # the features, or keys of a record's context, that scale a cost
    signals: tuple[str, ...] = ()  # the user's own scores: keys of the features or of the context
    booleans: dict[str, tuple[str, str]] = Field(
        default={}
    )  # such features, and how the reference spells false and true
    scored_class: str | None = None  # of two classes, the only one whose probability the reference gave
    column_names: ColumnNames = ColumnNames()  # as the reference had them

    @cached_property
    def lone_class(self) -> str | None:
        """The class whose probability a number is, if it comes without a name."""
        return self.scored_class or positive_class(self.classes)

    @cached_property
    def numbers(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind == "number"]

    @cached_property
    def texts(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind == "text"]

    @cached_property
    def free_texts(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind == "free_text"]

    @cached_property
    def embeddings(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind == "embedding"]

    @cached_property
    def names(self) -> list[str]:
        """In the order that batches hold them: numbers, embeddings, texts, free texts."""
        return [*self.numbers, *(feature.name for feature in self.embeddings), *self.texts, *self.free_texts]

    def conflict_with(self, current: "Schema") -> str | None:
        """Why traffic that suits `current` may not suit this schema, if there is a reason."""
        known = {feature.name: feature for feature in current.features}
        for feature in self.features:
            if feature.name not in known and feature.name not in current.positions:
                return f"it needs the new feature {feature.name!r}"
            if known.get(feature.name, feature) != feature:
                return f"the feature {feature.name!r} changed its kind or its length"
        if self.positions != current.positions:
            return "it takes arrays of features in another order"
        if _RICHNESS.index(self.outputs) > _RICHNESS.index(current.outputs):
            return f"it needs the model's {self.outputs} in each record"
        return None


def positive_class(classes: Collection[str]) -> str | None:
    """Of two classes, the one that a score is always about, if their names leave no doubt.

    >>> positive_class(["No", "Yes"]), positive_class(["0", "1"]), positive_class(["fraud", "ok"])
    ('Yes', '1', None)
    """
    ordered = sorted(classes, key=str.lower)
    return ordered[1] if tuple(map(str.lower, ordered)) in _NEGATIVE_AND_POSITIVE else None
