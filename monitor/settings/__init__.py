"""What `run` is told: a TOML file, overridden by the environment.

The docstrings of the sections and their keys are the text of docs/reference/settings.md.
"""

from monitor.settings.fields import Listen
from monitor.settings.input import InputSettings, TopicSettings
from monitor.settings.kafka import KafkaSettings
from monitor.settings.loading import Settings, load_settings
from monitor.settings.sections import (
    MOST_VERSIONS,
    ApiSettings,
    CaseSettings,
    HistorySettings,
    MetricsSettings,
    PolicySettings,
    PrivacySettings,
    ReferenceSettings,
    ReviewSettings,
    Role,
    SnapshotSettings,
    StateSettings,
    is_postgres_url,
)

__all__ = [
    "MOST_VERSIONS",
    "ApiSettings",
    "CaseSettings",
    "HistorySettings",
    "InputSettings",
    "KafkaSettings",
    "Listen",
    "MetricsSettings",
    "PolicySettings",
    "PrivacySettings",
    "ReferenceSettings",
    "ReviewSettings",
    "Role",
    "Settings",
    "SnapshotSettings",
    "StateSettings",
    "TopicSettings",
    "is_postgres_url",
    "load_settings",
]
