"""What a reviewer is shown of a record. Each field is picked by name, so nothing says why the record is here."""

import json
from collections.abc import Sequence
from typing import Any

from monitor.messages.review import Neighbour, Review
from monitor.settings import PrivacySettings
from reference.core import as_category, as_name, as_numbers, objects
from reference.serving import Value

_LONGEST_TEXT, _LONGEST_LIST, _CLASSES_SHOWN = 20_000, 8, 5
_ALIKE = 0.5  # standard deviations


def card(
    review: Review, neighbours: Sequence[tuple[Neighbour, dict[str, Value]]], privacy: PrivacySettings
) -> dict[str, Any]:
    """Without the time of scoring, too: audits may have waited longer, so their age would set them apart."""
    record = review.record()
    given = record.features
    features = given if isinstance(given, dict) else {str(at + 1): value for at, value in enumerate(given)}
    names, withheld = list(features), {"features", "context"} & set(review.withheld or ())
    if "features" not in withheld:  # what the record lacks is worth seeing
        names += {name: None for _, values in neighbours for name in values if name not in features}
    # Applied again here, since the settings may have become stricter while the record waited.
    allowed = [name for name in names if privacy.features is None or name in privacy.features]
    context = record.context if privacy.context else None
    entries = context.items() if isinstance(context, dict) else [] if context is None else [("", context)]
    return {
        "id": review.id,
        "context": [{"name": name, "text": shown(value)} for name, value in entries],
        "features": [
            {
                "name": name,
                "text": shown(features.get(name)),
                "suspect": name in review.suspect_features,
                "neighbours": [_beside(features.get(name), values.get(name)) for _, values in neighbours],
            }
            for name in allowed
        ],
        "neighbours": [{"id": one.id, "label": one.label, "distance": one.distance} for one, _ in neighbours],
        "withheld": sorted(withheld | ({"features"} if allowed != names else set())),
    }


def model_view(review: Review) -> dict[str, Any]:
    record = review.record()
    shares = record.probabilities if isinstance(record.probabilities, dict) else {}
    if not shares and record.confidence is not None:
        shares = {record.prediction: record.confidence}
    numbers = zip(map(as_name, shares), as_numbers(objects(list(shares.values())))[0].tolist(), strict=True)
    likeliest = sorted((pair for pair in numbers if 0.001 <= pair[1] <= 1), key=lambda pair: -pair[1])
    return {
        "prediction": as_name(review.prediction),
        "probabilities": likeliest[:_CLASSES_SHOWN],
        "risk": review.risk,
        "reasons": review.reasons,
        "signals": [signal.name for signal in review.signals or ()],
    }


def shown(value: Any) -> str | None:
    """As text, since a browser would round a long whole number.

    >>> [shown(value) for value in (41.0, 0.1 + 0.2, 2**70, None, [0.25] * 384)]
    ['41', '0.3', '1180591620717411303424', None, '384 numbers: 0.25, 0.25, 0.25, …']
    """
    if value is None or value != value:
        return None
    if isinstance(value, float):
        return f"{value:.12g}" if abs(value) >= 1000 else f"{value:.6g}"
    if isinstance(value, list) and len(value) > _LONGEST_LIST and all(type(one) in (int, float) for one in value):
        return f"{len(value):,} numbers: {', '.join(str(shown(one)) for one in value[:3])}, …"
    indent = 2 if isinstance(value, dict) else None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
    cut = len(text) - _LONGEST_TEXT
    return f"{text[:_LONGEST_TEXT]}… ({cut:,} more characters)" if cut > 0 else text


def _beside(own: Any, other: Value | None) -> dict[str, Any] | None:
    """None where the neighbour's value is not known."""
    if other is None:
        return None
    if other.spread is None or other.value is None:
        alike = as_category(own) == other.value
    else:
        alike = bool(abs(as_numbers(objects([own]))[0][0] - other.value) <= _ALIKE * other.spread)
    return {"text": shown(other.value), "differs": not alike}
