"""Moving messages: Apache Kafka, and an in-memory twin that keeps the same contract."""
