"""The OpenAPI description of /v1/score. The route itself uses the stream's own, faster checks."""

from typing import Any

import msgspec
from pydantic import BaseModel, Field

from monitor.limits import MAX_ROWS_PER_MESSAGE
from monitor.messages.verdict import OPTIONAL, Verdict


class Record(BaseModel):
    id: str | None = Field(None, description="Names one prediction. Send it, so that a label can find its record.")
    features: dict[str, Any] | list[Any] = Field(description="By name, or an array in the reference's column order.")
    prediction: str | float | bool | None = Field(None, description="The class that the model served.")
    probabilities: dict[str, float] | None = Field(None, description="By class.")
    confidence: float | None = Field(None, description="Of the served class, in place of probabilities.")
    model_version: str | None = None
    context: Any = Field(None, description="Shown to reviewers. It may hold an amount that scales a cost.")


def _verdict_schema() -> dict[str, Any]:
    """Its defaults are for reading older messages. A reply has every field that is not optional."""
    schema = msgspec.json.schema_components([Verdict])[1]["Verdict"]
    fields = {
        name: {key: part for key, part in field.items() if key != "default"}
        for name, field in schema["properties"].items()
    }
    return {
        "title": "Verdict",
        "type": "object",
        "properties": fields,
        "required": [n for n in fields if n not in OPTIONAL],
    }


def _one_or_many(one: dict[str, Any]) -> dict[str, Any]:
    return {
        "application/json": {
            "schema": {"oneOf": [one, {"type": "array", "items": one, "maxItems": MAX_ROWS_PER_MESSAGE}]}
        }
    }


SCORE_OPERATION = {
    "requestBody": {"required": True, "content": _one_or_many(Record.model_json_schema())},
    "responses": {
        "200": {"description": "A verdict for each record, in order.", "content": _one_or_many(_verdict_schema())},
        "400": {"description": "The body is not JSON, or is nested too deeply."},
        "401": {"description": "The token is missing or wrong."},
        "403": {"description": "It came from another site's page or, without a token, by a name that is not local."},
        "413": {"description": "Too many bytes or records."},
        "422": {"description": "Something in the body is not a record. Nothing was scored."},
        "503": {"description": "No snapshot is loaded, or Kafka did not acknowledge. Trust nothing, and ask again."},
    },
}
