"""Confluent's client, with the registry's failures told from the message's."""

import contextlib
from collections.abc import Iterator

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from monitor.settings import InputSettings
from monitor.transport.base import TransportError
from reference.core import InputError

__all__ = ["Registry", "RegistryDown", "Schema"]

NOT_FOUND = (40401, 40402, 40403)  # the registry's codes for a subject, a version and a schema
MAX_ID = 2**31 - 1


class RegistryDown(Exception):
    pass


class _Missing(InputError):
    pass


class _Denied(TransportError):
    pass


class Registry:
    def __init__(self, settings: InputSettings) -> None:
        options = {"url": settings.registry_url, "timeout": 3, "max.retries": 0}  # the worker's loop must keep turning
        if settings.registry_password:
            password = settings.registry_password.get_secret_value()
            options["basic.auth.user.info"] = f"{settings.registry_username}:{password}"
        if settings.registry_cafile:
            options["ssl.ca.location"] = str(settings.registry_cafile)
        try:
            # A client caches a schema in the form in which it first got it, and Protobuf is needed compiled.
            self._clients = {form: SchemaRegistryClient(options) for form in (None, "serialized")}
        except (OSError, ValueError) as error:
            raise InputError(f"input.registry_url or input.registry_cafile cannot be used: {error}") from None

    def schema(self, name: int | str, topic: str) -> Schema:
        """By id or by GUID."""
        schema = self._fetch(name, topic, None)
        return self._fetch(name, topic, "serialized") if schema.schema_type == "PROTOBUF" else schema

    def references(self, schema: Schema) -> dict[str, Schema]:
        """All that it builds on, by name, each after its own references."""
        found: dict[str, Schema] = {}
        form = "serialized" if schema.schema_type == "PROTOBUF" else None
        for reference in schema.references or ():
            with self._blaming("a schema that the message's schema refers to"):
                other = self._clients[form].get_version(reference.subject or "", reference.version or 0, True, form)
            found |= self.references(other.schema) | {reference.name or "": other.schema}
        return found

    def _fetch(self, name: int | str, topic: str, form: str | None) -> Schema:
        client, wanted = self._clients[form], f"schema {name}"
        if isinstance(name, str):
            with self._blaming(wanted):
                return client.get_schema_by_guid(name, form)
        if name > MAX_ID:
            raise InputError(f"the message names schema {name}, which is past the largest id that a registry gives")
        # An id is unique only within a context, which the subject selects. Not every topic has such a subject.
        with contextlib.suppress(_Missing, _Denied), self._blaming(wanted):
            return client.get_schema(name, f"{topic}-value", form)
        with self._blaming(wanted):
            return client.get_schema(name, None, form)

    @contextlib.contextmanager
    def _blaming(self, wanted: str) -> Iterator[None]:
        try:
            yield
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status in (401, 403):
                raise _Denied(
                    f"The schema registry denies access (HTTP {status}). Check input.registry_username and password."
                ) from None
            if error.error_code in NOT_FOUND or (status in (400, 404, 405, 422) and self._is_a_registry()):
                raise _Missing(f"the registry does not have {wanted}") from None
            raise RegistryDown(f"input.registry_url answers HTTP {status}") from None
        except Exception as error:  # the network, TLS, or a proxy's page in place of JSON
            raise RegistryDown(f"{type(error).__name__}: {error}") from None

    def _is_a_registry(self) -> bool:
        """A wrong URL gives a plain 404, and so does a GUID at a registry that knows none. Only the first can pass."""
        try:
            self._clients[None].get_schema(MAX_ID)
        except Exception as error:
            return isinstance(error, SchemaRegistryError) and error.error_code in NOT_FOUND
        return True
