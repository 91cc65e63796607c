"""The two consumers that a worker is compared with."""

import json
import time
from contextlib import closing

import numpy as np
import pandas as pd
from kafka import KafkaConsumer
from sklearn.covariance import LedoitWolf
from sklearn.kernel_approximation import Nystroem
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from monitor.settings.kafka import ConsumerTuning


def _consumer(servers: str, topic: str) -> KafkaConsumer:
    sizes = ConsumerTuning().model_dump(include={"max_poll_records", "fetch_max_bytes", "max_partition_fetch_bytes"})
    return KafkaConsumer(topic, bootstrap_servers=servers, auto_offset_reset="earliest", metrics_enabled=False, **sizes)


def bare_rate(servers: str, topic: str, count: int) -> float:
    """Only consumes."""
    with closing(_consumer(servers, topic)) as consumer:
        read = first = 0
        while read < count:
            read += sum(map(len, consumer.poll(500).values()))
            if not first:
                first, started = read, time.perf_counter()
        return (read - first) / (time.perf_counter() - started)


def per_record_rate(servers: str, topic: str, table: pd.DataFrame, count: int = 1000) -> float:
    """Asks scikit-learn, record by record, for what the eight measures are read from. It decides and sends nothing."""
    X, y = table.filter(regex=r"^x").to_numpy(), table["label"].to_numpy()
    members = [X[y == name] for name in np.unique(y)]
    calls = [
        NearestNeighbors(n_neighbors=10).fit(X).kneighbors,
        *(NearestNeighbors(n_neighbors=1).fit(rows).kneighbors for rows in members),
        GaussianNB().fit(X, y).predict_proba,
        *(DecisionTreeClassifier(ccp_alpha=alpha).fit(X, y).decision_path for alpha in (0, 0.001)),
        make_pipeline(Nystroem(n_components=256), LinearSVC()).fit(X[:2000], y[:2000]).decision_function,
        *(LedoitWolf().fit(rows).mahalanobis for rows in (X, *members)),
    ]
    with closing(_consumer(servers, topic)) as consumer:
        next(consumer)
        started = time.perf_counter()
        for _ in range(count):
            row = np.array([list(json.loads(next(consumer).value)["features"].values())])
            for call in calls:
                call(row)
        return count / (time.perf_counter() - started)
