"""Where a message keeps each part of its records, declared once for topics and for files."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, model_validator

from reference.core.errors import InputError, quoted
from reference.core.options import Choices
from reference.data.logs.expressions import getter, paths_in

PLATFORMS: dict[str, dict[str, str]] = tomllib.loads(files(__package__).joinpath("layouts.toml").read_text("utf-8"))
RECOGNISERS = {name: getter(keys.pop("recognise")) for name, keys in PLATFORMS.items()}
PARTS = ("id", "features", "prediction", "probabilities", "confidence", "model_version", "context", "deadline")
OUTPUTS = ("prediction", "probabilities", "confidence", "answer")


def _checked(text: str) -> str:
    getter(text)
    return text


Place = Annotated[str, AfterValidator(_checked)]


class Layout(Choices):
    """In the settings file, these are under [input]."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    layout: str | None = None  # a platform, whose keys are the defaults of the others
    join_id: Place | None = None  # with these two, a request and its response are messages of their own
    is_request: Place | None = None
    skip: Place | None = None
    unpack: Place | None = None  # what all that follow are read from
    id: Place = "id"
    features: Place = "features"
    rows: Place | None = None  # in place of `features`, for a batch
    # In a model server's response, these three name outputs.
    prediction: Place = "prediction"
    probabilities: Place = "probabilities"
    confidence: Place = "confidence"
    answer: Place | None = None  # whichever of the three the model gives
    model_version: Place = "model_version"
    context: Place = "context"
    deadline: Place = "deadline"
    classes: list[str] = Field(default=[])

    @model_validator(mode="before")
    @classmethod
    def _from_platform(cls, given: Any) -> Any:
        if not isinstance(given, dict) or (name := given.get("layout")) is None:
            return given
        if not isinstance(name, str) or name not in PLATFORMS:
            raise ValueError(f"layout is one of {', '.join(PLATFORMS)}")
        return PLATFORMS[name] | ({"rows": None} if "features" in given else {}) | given

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("classes names a class twice")
        if (self.join_id is None) != (self.is_request is None):
            raise ValueError("join_id and is_request go together")
        return self

    def among_features(self, *parts: str) -> set[str]:
        """The keys that hold these parts, where they lie within the features, as in a flat message."""
        if self.rows:
            return set()
        around = "" if self.features in (".", "@") else f"{self.features}."
        paths = (path for part in parts if (text := getattr(self, part)) for path in paths_in(text))
        return {path.removeprefix(around).partition(".")[0] for path in paths if path.startswith(around)}

    @property
    def outputs_among_features(self) -> set[str]:
        return self.among_features(*OUTPUTS)


def layout_named(name: str) -> Layout:
    """A platform's, or that of a settings file."""
    if name in PLATFORMS:
        return Layout(layout=name)
    try:
        keys = dict(tomllib.loads(Path(name).read_text("utf-8-sig")).get("input", {}))
        if keys.get("format") in ("kserve", "oip-v2"):
            raise ValueError("a model server's requests and responses are read from topics only")
        return Layout(**{key: value for key, value in keys.items() if key in Layout.model_fields})
    except OSError:
        known = ", ".join(PLATFORMS)
        raise InputError(f"--layout is one of {known}, or a settings file; got {quoted(name)}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{name}: {'.'.join(map(str, ('input', *first['loc'])))}: {cause}.") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} gives no layout: {error}.") from None
