"""What every client needs to connect, and whether connecting works."""

import ssl
import threading
import time
from contextlib import closing, suppress
from typing import Any

from kafka import errors
from kafka.future import Future
from kafka.net import KafkaConnectionManager, NetworkSelector
from kafka.protocol.metadata import MetadataRequest

from monitor.settings import KafkaSettings
from monitor.transport.base import TransportError
from monitor.transport.kafka.tokens import token_provider

BOOTSTRAP_TIMEOUT_MS = 10_000


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    tokens = token_provider(settings)
    return {
        "bootstrap_servers": settings.bootstrap_servers.split(","),
        "bootstrap_timeout_ms": BOOTSTRAP_TIMEOUT_MS,
        "security_protocol": settings.security_protocol,
        "ssl_context": _tls_context(settings) if settings.security_protocol.endswith("SSL") else None,
        "sasl_mechanism": "OAUTHBEARER" if tokens else settings.sasl_mechanism,
        "sasl_oauth_token_provider": tokens,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": settings.sasl_password.get_secret_value() if settings.sasl_password else None,
    }


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    """Built here, because the client would load the files on each connection and only log what is wrong."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if settings.ssl_cafile:
            context.load_verify_locations(settings.ssl_cafile)
        else:
            context.load_default_certs()
    except OSError as error:
        raise TransportError(f"kafka.ssl_cafile is not a readable PEM certificate ({error}).") from None
    if settings.ssl_certfile:
        # Given no password, OpenSSL would prompt on the terminal.
        password = settings.ssl_password.get_secret_value() if settings.ssl_password else ""
        try:
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password)
        except (OSError, ValueError) as error:
            raise TransportError(
                f"kafka.ssl_certfile and its key cannot be loaded ({error}). "
                "Both must be PEM and belong together, and an encrypted key needs the right kafka.ssl_password."
            ) from None
    return context


def check_connection(options: dict[str, Any], seconds: float) -> None:
    """Return if any bootstrap server serves metadata; otherwise raise `TransportError` with the causes.

    The client's own bootstrap retries a wrong password until it times out, and then reports only the timeout.
    """
    with closing(Probe(options)) as probe:
        probe.check(seconds)


class Probe:
    """Asks again over the connection that last answered: MSK with IAM allows only a few new ones a second."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options, self._lock = options, threading.Lock()
        self._kept: _Line | None = None
        self._closed = False

    def check(self, seconds: float) -> None:
        """As `check_connection`. It takes twice as long if the kept connection has gone silent."""
        if tokens := self._options["sasl_oauth_token_provider"]:
            tokens.current()
        if line := self._swap(None):
            with suppress(TransportError):
                return self._ask(line, seconds)
        return self._ask(_Line(self._options), seconds)

    def close(self) -> None:
        """Does not wait for a check in another thread."""
        self._closed = True
        if line := self._swap(None):
            line.close()

    def _ask(self, line: "_Line", seconds: float) -> None:
        spare: _Line | None = line
        try:
            line.ask(seconds)
            spare = self._swap(line)
        finally:
            if spare:
                spare.close()

    def _swap(self, line: "_Line | None") -> "_Line | None":
        """Returns the one that is now the caller's."""
        with self._lock:
            if line and self._closed:
                return line
            line, self._kept = self._kept, line
            return line


class _Line:
    """Dials all bootstrap servers, and stays with the first that answers."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._network = NetworkSelector()
        self._manager = KafkaConnectionManager(self._network, **options)
        self._nodes = list(self._manager.cluster.bootstrap_brokers())
        self._protocol, self._mechanism = options["security_protocol"], options["sasl_mechanism"]

    def ask(self, seconds: float) -> None:
        if causes := self._manager.run(self._causes, seconds):
            raise TransportError(f"Cannot connect to Kafka with {self._protocol}. {' '.join(causes)}")

    def close(self) -> None:
        self._manager.close()
        self._network.close()

    async def _causes(self, seconds: float) -> list[str]:
        deadline, causes = time.monotonic() + seconds, []
        for node, attempt in [(node, self._request(node)) for node in self._nodes]:
            try:
                await self._manager.wait_for(attempt, max(deadline - time.monotonic(), 0.01) * 1000)
            except Exception as error:  # the client passes on whatever sockets, TLS and SASL raise
                causes.append(f"{node.host}:{node.port}: {_explain(error, self._mechanism)}.")
            else:
                for other in self._nodes:
                    if other is not node:
                        self._manager.close(other.node_id)
                self._nodes = [node]
                return []
        return causes

    def _request(self, node: Any) -> Any:
        try:
            connection = self._manager.get_connection(node.node_id, refresh_metadata_on_err=False)
        except errors.KafkaError as error:  # it was lost a moment ago
            return Future().failure(error)
        return connection.send_request(MetadataRequest(topics=[], allow_auto_topic_creation=False))


def _explain(error: Exception, sasl_mechanism: str | None) -> str:
    text = str(error).rstrip(".")
    # The broker hangs up right after refusing a password, and the client often misses the refusal.
    if isinstance(error, errors.SaslAuthenticationFailedError) or (sasl_mechanism and "socket disconnected" in text):
        if sasl_mechanism == "OAUTHBEARER":
            return "authentication failed: the broker refuses the token. Check its scope, audience or IAM policy"
        return "authentication failed. Check kafka.sasl_username, sasl_password, sasl_mechanism and security_protocol"
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return f"the broker does not offer {sasl_mechanism} on this port. Check kafka.sasl_mechanism"
    if isinstance(error, errors.KafkaTimeoutError):
        return "no answer in time. Check that the broker is up, and kafka.bootstrap_servers and security_protocol"
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return f"the broker's certificate is not trusted ({text}). Check kafka.ssl_cafile and the host name"
    return f"{text}. Check kafka.bootstrap_servers and security_protocol, and ssl_certfile if the broker wants one"
