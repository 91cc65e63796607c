"""What `run` is told: a TOML file, overridden by the environment. docs/settings.md describes every key."""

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
    "load_settings",
]
