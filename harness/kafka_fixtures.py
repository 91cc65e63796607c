"""Apache Kafka for tests. A test that uses one of these brokers gets the `kafka` marker."""

import contextlib
import os
import uuid

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from deploy.kafka.broker import Broker, Security, missing_tools
from harness.certificates import write_certificates
from harness.polling import until
from harness.tokens import Signer


class Administered:
    """What a test asks of whatever answers at `bootstrap_servers`."""

    replicas = 1

    def admin(self):
        """A client to use in a `with` block."""
        return KafkaAdminClient(bootstrap_servers=self.bootstrap_servers)

    def create_topic(self, name=None, partitions=1, configs=None):
        """Returns the topic's name, a fresh one unless it is given."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        topic = {"num_partitions": partitions, "replication_factor": self.replicas, "configs": configs or {}}
        with self.admin() as admin:
            admin.create_topics({name: topic}, wait_for_metadata=True)
        return name

    def make_again(self, name, partitions=1):
        with self.admin() as admin:
            admin.delete_topics([name])
            until(lambda: name not in admin.list_topics())
        self.create_topic(name, partitions)

    def allow(self, user, *grants):
        """A grant is like ("READ", "TOPIC", name)."""
        acls = [
            ACL(
                f"User:{user}",
                "*",
                ACLOperation[operation],
                ACLPermissionType.ALLOW,
                ResourcePattern(ResourceType[kind], name),
            )
            for operation, kind, name in grants
        ]
        with self.admin() as admin:
            assert not admin.create_acls(acls)["failed"]
        self.create_topic()  # the broker applies its metadata in order, so the ACLs are in force after this

    def committed(self, group):
        with self.admin() as admin:
            return {tuple(key): stored.offset for key, stored in admin.list_group_offsets(group)[group].items()}


class KafkaUnderTest(Administered, Broker):
    pass


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "kafka_tools" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.kafka)


@pytest.fixture(scope="session")
def kafka_tools():
    if missing := missing_tools():
        reason = f"Apache Kafka needs Java 17 and Maven; not found: {', '.join(missing)}"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)


@pytest.fixture(scope="session")
def kafka_security(tmp_path_factory):
    """Certificates (see `write_certificates`), `passwords` by SASL user, and the `signer` of OAuth tokens."""
    files = write_certificates(tmp_path_factory.mktemp("certificates"))
    files.passwords = {user: f"{user}-{uuid.uuid4().hex}" for user in ("worker", "curator", "stranger")}
    files.signer = Signer(files.authority.with_name("keys.json"))
    return files


@pytest.fixture(scope="session")
def kafka_broker(kafka_tools, kafka_security, tmp_path_factory):
    """Shared by the tests of one process: use fresh topic names, and never stop it.

    `address("TLS")`, `address("MTLS")` and `address("SASL_SSL")` take the credentials in `kafka_security`. Clients of
    `bootstrap_servers` and the TLS listeners may do anything; SASL users only what an ACL allows them.
    """
    authorizer = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client",
    }
    given = kafka_security
    security = Security(given.authority, given.keystore, given.passwords, given.signer.public_keys)
    with KafkaUnderTest(tmp_path_factory.mktemp("kafka"), security=security, properties=authorizer) as broker:
        yield broker


@pytest.fixture
def private_kafka(kafka_tools, kafka_security, tmp_path_factory):
    """Starts a broker that the test may `stop`, `kill`, `start`, `freeze` and `thaw`.

    `secure=True` adds the listeners of `kafka_broker`, without its ACLs.
    """
    with contextlib.ExitStack() as stack:

        def start(secure=False, properties=None):
            security = Security(kafka_security.authority, kafka_security.keystore, kafka_security.passwords)
            folder = tmp_path_factory.mktemp("kafka")
            return stack.enter_context(
                KafkaUnderTest(folder, security=security if secure else None, properties=properties)
            )

        yield start
