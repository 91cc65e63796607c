"""The OpenAPI description of /v1/score. The route itself uses the stream's own, faster checks."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from monitor.limits import MAX_ROWS_PER_MESSAGE


class Record(BaseModel):
    id: str | None = Field(None, description="Names one prediction. Send it, so that a label can find its record.")
    features: dict[str, Any] | list[Any] = Field(description="By name, or an array in the reference's column order.")
    prediction: str | float | bool | None = Field(None, description="The class that the model served.")
    probabilities: dict[str, float] | None = Field(None, description="By class.")
    confidence: float | None = Field(None, description="Of the served class, in place of probabilities.")
    model_version: str | None = None
    context: Any = Field(None, description="Never scored; shown to reviewers.")


class Verdict(BaseModel):
    version: int
    id: str
    decision: Literal["accept", "review", "unreviewed", "invalid"] = Field(description="Trust only accept.")
    reasons: list[Literal["low_confidence", "out_of_distribution", "disagreement"]]
    audit: bool
    risk: float | None = Field(description="The probability that the prediction is wrong.")
    threshold: float
    prediction: str | None
    judges: Literal["model", "surrogate"]
    certified: bool
    snapshot: str
    model_version: str | None
    scored_at: str = Field(json_schema_extra={"format": "date-time"})
    measures: dict[str, float] | None
    error: str | None = Field(None, description="Why the record is invalid.")


def _one_or_many(model: type[BaseModel]) -> dict[str, Any]:
    one = model.model_json_schema()
    return {
        "application/json": {
            "schema": {"oneOf": [one, {"type": "array", "items": one, "maxItems": MAX_ROWS_PER_MESSAGE}]}
        }
    }


SCORE_OPERATION = {
    "requestBody": {"required": True, "content": _one_or_many(Record)},
    "responses": {
        "200": {"description": "A verdict for each record, in order.", "content": _one_or_many(Verdict)},
        "400": {"description": "The body is not JSON, or is nested too deeply."},
        "401": {"description": "The token is missing or wrong."},
        "403": {"description": "It came from another site's page or, without a token, by a name that is not local."},
        "413": {"description": "Too many bytes or records."},
        "422": {"description": "Something in the body is not a record. Nothing was scored."},
        "503": {"description": "No snapshot is loaded, or Kafka did not acknowledge. Trust nothing, and ask again."},
    },
}
