"""The choices that a fit takes, checked once for the library, the command line and the service."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from reference.core.errors import InputError
from reference.core.values import as_name

Distance = Literal["euclidean", "cosine", "gower"]
Share = Annotated[float, Field(gt=0, lt=1)]


class Policy(BaseModel):
    """How the threshold is chosen."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    review_rate: Annotated[float, Field(ge=0, le=1)] = 0.10
    max_error: Share | None = None
    max_miss: dict[str, Share] = {}
    certificate_level: Share = 0.95
    when_uncertified: Literal["review_rate", "review_all"] = "review_rate"
    support_vector_rule: bool = False

    @field_validator("max_miss", mode="before")
    @classmethod
    def _name_classes(cls, targets: Any) -> Any:
        if isinstance(targets, dict):
            return {as_name(name): rate for name, rate in targets.items()}
        return targets or {}

    @property
    def has_target(self) -> bool:
        return self.max_error is not None or bool(self.max_miss)


class Options(Policy):
    label: str = "label"
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    weight: str | None = None
    model_version: str | None = None
    distance: Distance | None = None  # cosine if there is an embedding, else euclidean
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    drop_noise: bool = False
    meta_models: bool = False

    @field_validator("model_version", mode="before")
    @classmethod
    def _name_version(cls, version: Any) -> str | None:
        return as_name(version)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From a user's arguments, where None means the default."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}; got {first['input']!r}.") from None

    @property
    def policy(self) -> Policy:
        return Policy(**{name: getattr(self, name) for name in Policy.model_fields})
