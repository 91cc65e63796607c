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

    layout: str | None = None
    """The platform that wrote the log, such as `sagemaker`. Its keys are the defaults of those below."""
    join_id: Place | None = None
    """If a request and its response are `json` messages of their own: the place of what they share."""
    is_request: Place | None = None
    """With `join_id`: a condition that holds for the request."""
    skip: Place | None = None
    """A condition under which a message is no prediction, and is skipped."""
    unpack: Place | None = None
    """The place that all the following are read from."""
    id: Place = "id"
    """The place of the record's id."""
    features: Place = "features"
    """The place of its features."""
    rows: Place | None = None
    """In place of `features`: the place of a batch's rows."""
    prediction: Place = "prediction"
    """The place of the served class. With `kserve` and `oip-v2`, an output's name, by default `predict`."""
    probabilities: Place = "probabilities"
    """The place of the probabilities. With those formats, an output's name, by default `predict_proba`."""
    confidence: Place = "confidence"
    """The place of the served class's probability. With those formats, an output's name."""
    answer: Place | None = None
    """The place of the model's whole answer, such as a chat completion, from which those three are read."""
    model_version: Place = "model_version"
    """The place of the model's version."""
    context: Place = "context"
    """The place of what reviewers see beside the features."""
    deadline: Place = "deadline"
    """The place of a case's own deadline."""
    classes: list[str] = Field(default=[])
    """The order of probabilities that come as an array, and the classes that a language model's words are matched to.
    """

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
