"""The choices that a fit takes, each declared once.

A field here becomes an argument of `reference.fit`, a flag of `fit`, and a key of the settings file. The manual
describes the key by the flag's help, followed by the field's docstring if it has one.
"""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from reference.core.errors import InputError
from reference.core.values import as_name

Distance = Literal["euclidean", "cosine", "gower"]
Price = Annotated[float, Field(ge=0, le=1e15)]
Share = Annotated[float, Field(gt=0, lt=1)]


class Flag(NamedTuple):
    """How the command line shows a choice. A tuple is a flag that can be repeated, and a dict takes KEY=VALUE."""

    help: str
    metavar: str | None = None
    name: str | None = None  # if it is not the field's own


class Choices(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From a user's arguments, where None means the default."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}; got {first['input']!r}.") from None


class Reading(Choices):
    """How a file's bytes become a table. In the settings file, these are under [reference]."""

    encoding: Annotated[str | None, Flag("The file's text encoding, if it is not UTF-8.")] = None
    decimal: Annotated[str | None, Flag("The decimal mark. Allows thousands separators.", "MARK")] = None
    backslash_escapes: Annotated[bool, Flag('The CSV writes a quote in a cell as \\", as Spark does.')] = False
    sheet: Annotated[str | None, Flag("The sheet of a workbook that has several.", "NAME")] = None
    format: Annotated[
        Literal["csv", "jsonl", "parquet", "xlsx"] | None,
        Flag("The format of standard input, or of a file whose name does not say; CSV by default."),
    ] = None
    layout: Annotated[
        str | None,
        Flag("If the rows are logged messages: their platform, or a settings file that describes them.", "NAME"),
    ] = None


class ColumnNames(Choices):
    """What a table calls the columns that are no features. A snapshot keeps these, for the tables that it scores."""

    label: Annotated[str, Flag("The column of true classes.", "COLUMN")] = "label"
    id_column: Annotated[str | None, Flag('The column of ids, if it is not "id".', "COLUMN")] = None
    prediction_column: Annotated[str | None, Flag('The column of served classes, if not "prediction".', "COLUMN")] = (
        None
    )
    probability_columns: Annotated[
        dict[str, str], Flag("The column of a class's probability.", "CLASS=COLUMN", "probability-column")
    ] = Field(default={})
    """For example `{ no = "p0", yes = "p1" }`."""
    probability_prefix: Annotated[
        str | None,
        Field(min_length=1),
        Flag('What comes before the class in such columns\' names, if not "proba_".', "TEXT"),
    ] = None
    confidence_column: Annotated[
        str | None, Flag('The column of the served class\'s probability, if not "confidence".', "COLUMN")
    ] = None
    answer_column: Annotated[
        str | None, Flag("The column of whole answers, such as a chat API's or a pipeline's.", "COLUMN")
    ] = None
    version_column: Annotated[str | None, Flag('The column of model versions, if not "model_version".', "COLUMN")] = (
        None
    )

    @field_validator("probability_columns", mode="before")
    @classmethod
    def _name_probabilities(cls, columns: Any) -> Any:
        return {as_name(name): own for name, own in columns.items()} if hasattr(columns, "items") else columns


class Policy(Choices):
    """How the threshold is chosen. In the settings file, these are under [policy]."""

    review_rate: Annotated[
        float, Field(ge=0, le=1), Flag("The share of records to review, unless a target is certified.", "SHARE")
    ] = 0.10
    max_error: Annotated[Share | None, Flag("A target to certify: the most error among accepted records.", "SHARE")] = (
        None
    )
    max_miss: Annotated[
        dict[str, Share],
        Flag("A target to certify: the most of a class that is predicted wrongly and accepted.", "CLASS=RATE"),
    ] = Field(default={})
    """For example `{ fraud = 0.05 }`."""
    certificate_level: Annotated[Share, Flag("The chance that a certificate is true.", "SHARE")] = 0.95
    when_uncertified: Annotated[
        Literal["review_rate", "review_all"], Flag("What to do if a target cannot be certified.")
    ] = "review_rate"
    """With `review_rate`, the best estimate decides what is accepted, and the rate how much is reviewed."""
    support_vector_rule: Annotated[bool, Flag("Accept only beyond every support vector of a linear SVM.")] = False
    costs: Annotated[
        dict[str, Price],
        Flag("What a wrong prediction costs, by true class; 1 by default.", "CLASS=C", "cost"),
    ] = Field(default={})
    """For example `{ fraud = 20 }`. Reviews then go by expected cost."""
    cost_scale: Annotated[dict[str, str], Flag("By true class, a column that multiplies the cost.", "CLASS=COLUMN")] = (
        Field(default={})
    )
    """It is a feature or a key of `context`: `{ fraud = "amount" }`."""

    @field_validator("max_miss", "costs", "cost_scale", mode="before")
    @classmethod
    def _name_classes(cls, targets: Any) -> Any:
        if hasattr(targets, "items"):
            return {as_name(name): rate for name, rate in targets.items()}
        return targets or {}

    @property
    def has_target(self) -> bool:
        return self.max_error is not None or bool(self.max_miss)

    @property
    def costed(self) -> tuple[str, ...]:
        """The classes with a cost of their own."""
        return tuple(sorted({*self.costs, *self.cost_scale}))

    def goes_by_rate(self, *, certified: bool) -> bool:
        """Whether `review_rate` sets the threshold."""
        reviews_all = self.has_target and self.when_uncertified == "review_all"
        return not (certified or reviews_all or self.support_vector_rule)


class ReferenceOptions(ColumnNames):
    """How the rows are read and fitted. In the settings file, these are under [reference]."""

    ignore: Annotated[tuple[str, ...], Flag("A column that is not a feature.", "COLUMN")] = ()
    categorical: Annotated[tuple[str, ...], Flag("A column whose numbers are codes, not amounts.", "COLUMN")] = ()
    text: Annotated[tuple[str, ...], Flag("A column of free text.", "COLUMN")] = ()
    segments: Annotated[tuple[str, ...], Flag("A column to report by.", "COLUMN", "segment")] = ()
    """It is a feature or a key of `context`, and changes no score."""
    signals: Annotated[
        tuple[str, ...],
        Flag("A score of your own, such as a second model's, for the risk to weigh.", "COLUMN", "signal"),
    ] = ()
    group: Annotated[
        str | None, Flag("A column whose rows belong together, and stay on one side of every split.", "COLUMN")
    ] = None
    weight: Annotated[str | None, Flag("A column that says how many records each row stands for.", "COLUMN")] = None
    time: Annotated[str | None, Flag("A column that says when each row was seen. It is never a feature.", "COLUMN")] = (
        None
    )
    model_version: Annotated[
        str | None, Flag("The version of the model whose outputs to judge; by default the table says.")
    ] = None
    distance: Annotated[
        Distance | None, Flag("How to measure the distance between rows; by default chosen from the columns.")
    ] = None
    seed: Annotated[int, Field(ge=0, lt=2**32), Flag("The seed of the fit's random parts.", "N")] = 0
    drop_noise: Annotated[bool, Flag("Leave out rows whose label is probably wrong.")] = False
    meta_models: Annotated[bool, Flag("Also fit models that estimate the measures which need a label.")] = False

    @field_validator("ignore", "categorical", "text", "segments", "signals", mode="before")
    @classmethod
    def _one_or_several(cls, columns: Any) -> Any:
        return (columns,) if isinstance(columns, str) else columns

    @field_validator("model_version", mode="before")
    @classmethod
    def _name_version(cls, version: Any) -> str | None:
        return as_name(version)


class Options(ReferenceOptions, Policy):
    @classmethod
    def joining(cls, reference: ReferenceOptions, policy: Policy) -> Self:
        """From two sections of the settings, which derive from these classes and so hold every field."""
        parts = (reference, ReferenceOptions), (policy, Policy)
        return cls(**{name: getattr(part, name) for part, kind in parts for name in kind.model_fields})

    @property
    def policy(self) -> Policy:
        return Policy(**{name: getattr(self, name) for name in Policy.model_fields})


DEFAULTS = Options()
