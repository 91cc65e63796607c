"""The delivery contract on Apache Kafka, through kafka-python."""

from monitor.transport.kafka.cluster import KafkaTransport

__all__ = ["KafkaTransport"]
