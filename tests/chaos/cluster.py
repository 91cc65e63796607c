"""Apache Kafka nodes that replicate to each other, and that a monitor reaches only through relays."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from kafka.errors import KafkaError

from deploy.kafka.broker import HOST, Broker, free_ports
from harness.kafka_fixtures import Administered
from monitor.transport.base import TransportError
from tests.chaos.relay import Relay

_LOGIN = (
    'org.apache.kafka.common.security.plain.PlainLoginModule required username="node" password="node" user_node="node";'
)


def answered(ask, seconds=90):
    """Brokers refuse questions for a while after an election."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(KafkaError, TransportError):
            return ask()
        time.sleep(0.5)
    return ask()


class Node(Broker):
    def __init__(self, directory, number, shared):
        super().__init__(directory)
        self.number, self._shared = number, shared
        self._protocols["RELAYED"], self._ports["RELAYED"] = "PLAINTEXT", free_ports(1)[0]
        self._protocols["CONTROLLER"] = "SASL_PLAINTEXT"
        self.relay = Relay(self._ports["RELAYED"])

    def _properties(self):
        advertised = f"PLAINTEXT://{self.bootstrap_servers},RELAYED://{HOST}:{self.relay.port}"
        return super()._properties() | self._shared | {"node.id": self.number, "advertised.listeners": advertised}


class Cluster(Administered):
    """Each node holds every partition, and a write needs most of them. The controls act on all nodes at once."""

    def __init__(self, folder, size):
        shared = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            # Until a controller is elected, the authorizer lets only super users in, and so only they can vote.
            "super.users": "User:node",
            "sasl.mechanism.controller.protocol": "PLAIN",
            "listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.controller.plain.sasl.jaas.config": _LOGIN,
            "default.replication.factor": size,
            "offsets.topic.replication.factor": size,
            "min.insync.replicas": size // 2 + 1,
            "leader.imbalance.check.interval.seconds": 10,  # so a node that is back takes its partitions again
        }
        self.replicas, self.nodes = size, [Node(folder / f"kafka-{at}", at, shared) for at in range(1, size + 1)]
        shared["controller.quorum.voters"] = ",".join(f"{n.number}@{n.address('CONTROLLER')}" for n in self.nodes)
        for node in self.nodes:
            node.cluster_id = self.nodes[0].cluster_id
        self.bootstrap_servers = ",".join(node.bootstrap_servers for node in self.nodes)
        self.relayed_servers = ",".join(f"{HOST}:{node.relay.port}" for node in self.nodes)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.kill()
        for node in self.nodes:
            node.relay.close()

    def start(self):
        self._all(Node.start)

    def stop(self):
        self._all(Node.stop)

    def kill(self):
        self._all(Node.kill)

    def freeze(self):
        self._all(Node.freeze)

    def thaw(self):
        self._all(Node.thaw)

    def administer(self, request):
        def ask():
            with self.admin() as admin:
                return request(admin)

        return answered(ask)

    def leaders(self, topic):
        """The node that leads each partition."""
        return [self.nodes[one["leader_id"] - 1] for one in self._partitions([topic])]

    def is_in_sync(self):
        return all(len(one["isr_nodes"]) == self.replicas for one in self._partitions(None))

    def _partitions(self, topics):
        described = self.administer(lambda admin: admin.describe_topics(topics))
        return [one for topic in described for one in topic["partitions"]]

    def _all(self, control):
        with ThreadPoolExecutor(len(self.nodes)) as pool:  # none starts until most have
            list(pool.map(control, self.nodes))
