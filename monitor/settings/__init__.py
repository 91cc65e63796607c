"""What `run` is told: a TOML file, overridden by the environment. docs/settings.md describes every key."""

from monitor.settings.fields import Listen
from monitor.settings.input import InputSettings
from monitor.settings.kafka import KafkaSettings
from monitor.settings.loading import load_settings
from monitor.settings.root import Settings
from monitor.settings.sections import (
    ApiSettings,
    HistorySettings,
    MetricsSettings,
    PolicySettings,
    PrivacySettings,
    ReferenceSettings,
    SnapshotSettings,
    StateSettings,
    TopicSettings,
)

__all__ = [
    "ApiSettings",
    "HistorySettings",
    "InputSettings",
    "KafkaSettings",
    "Listen",
    "MetricsSettings",
    "PolicySettings",
    "PrivacySettings",
    "ReferenceSettings",
    "Settings",
    "SnapshotSettings",
    "StateSettings",
    "TopicSettings",
    "load_settings",
]
