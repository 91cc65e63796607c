"""The settings that `init` writes. No secret is ever among them."""

import json
from pathlib import Path
from typing import Any

from monitor.cli.init.survey import Survey
from monitor.settings import InputSettings
from monitor.settings.loading import own_folder
from monitor.snapshots.files import open_files
from monitor.snapshots.owner import owner_of
from reference.serving import Layout

_LAYOUT = {"format", "registry_url", *Layout.model_fields}


def settings_text(found: Survey, reference: Path | None) -> str:
    settings = found.settings
    own = settings.input
    usual = InputSettings(format=own.format) if own.is_a_servers else InputSettings(layout=own.layout)
    input = {
        key: value
        for key, value in own.model_dump(include=_LAYOUT).items()
        if key == "layout" or value != getattr(usual, key) or (key == "features" and usual.rows and not own.rows)
    }
    source = (
        _keys(path=str(reference))
        if reference
        else [
            "# There are no labels yet. Reviewers give the first ones, and the monitor then fits on them by itself.",
            "bootstrap = true",
            '# path = "reference.csv"      # labeled predictions, once you have some',
        ]
    )
    sections = {
        "kafka": _keys(bootstrap_servers=settings.kafka.bootstrap_servers),
        "topics": [
            f"# Doubtful records go to {settings.topics.review}, and labels come back on {settings.topics.labels}.",
            *_keys(input=settings.topics.input, responses=settings.topics.responses),
        ],
        "input": _keys(**{"format": own.format} | input) if any(input.values()) or own.is_paired else [],
        "reference": [
            *source,
            '# training = "train.parquet"  # the rows that the model was trained on; they find more of its errors',
            *_keys(**({} if reference else found.options)),
        ],
        "policy": ["review_rate = 0.1  # the share of records that go to a person", "# reviews_per_day = 200"],
        "history": [
            "# Every record is kept with its features and its verdict, so that outcomes which come later find it.",
            "# `report` and `explain` read it. [privacy] limits what is kept; without this key, nothing is.",
            "keep_days = 400",
        ],
    }
    if owner_of(open_files(str(settings.state.path), {})) not in (None, settings.name):
        sections["state"] = ["# The usual folder is another monitor's.", *_keys(path=str(own_folder(settings.name)))]
    tables = ["\n".join([f"[{name}]", *lines]) for name, lines in sections.items() if lines]
    first = "# Written by `hardness-monitor init`. docs/reference/settings.md describes every key."
    return "\n\n".join([first, *tables]) + "\n"


def _keys(**values: Any) -> list[str]:
    """JSON's strings and lists are TOML's too, but for the one control character that JSON leaves as it is."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items() if value]
    return [line.replace("\x7f", "\\u007f") for line in lines]
