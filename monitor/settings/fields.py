"""The kinds of value that several sections share."""

import ipaddress
import json
import re
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    field_validator,
)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # a class, a column or a version may be written as 1
        protected_namespaces=(),
    )

    @field_validator("*", mode="before")
    @classmethod
    def _from_json(cls, value: object, info: ValidationInfo) -> object:
        """A variable holds a list or a table as JSON. It is decoded here, where an error can name the key."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if not (isinstance(value, str) and {list, tuple, dict} & set(map(get_origin, (kind, *get_args(kind))))):
            return value
        try:
            return json.loads(value)
        except ValueError:
            raise ValueError('must be a list or a table; a variable holds one as JSON, such as ["a", "b"]') from None

    def _derive(self, name: str, value: Any) -> None:
        """Fill in a field during validation, before anyone else holds the frozen section."""
        self.__dict__[name] = value

    def _read_secret(self, name: str) -> None:
        """Fill in `name` from `<name>_file`, so that callers look in one place."""
        path = getattr(self, f"{name}_file")
        if path is None:
            return
        try:
            secret = SecretStr(path.read_text(encoding="utf-8-sig").rstrip("\r\n"))
        except OSError as error:
            # The path is left out: a secret put under the wrong key would be shown as one.
            raise ValueError(f"{name}_file cannot be read ({error.strerror})") from None
        except UnicodeDecodeError:
            raise ValueError(f"{name}_file is not UTF-8 text") from None
        if not secret.get_secret_value().strip():
            raise ValueError(f"{name}_file is empty")
        if getattr(self, name) not in (None, secret):
            raise ValueError(f"set {name} or {name}_file, not both")
        self._derive(name, secret)


@dataclass(frozen=True)
class Listen:
    """An address to serve on. Port 0 takes any free port.

    >>> Listen.parse("[::1]:8464")
    Listen(host='::1', port=8464)
    """

    host: str
    port: int

    @classmethod
    def parse(cls, value: object) -> "Listen":
        match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", str(value))
        if not match or int(match[3]) > 65535:
            raise ValueError('must be host:port, such as "127.0.0.1:9464" or "[::1]:9464"')
        return cls(match[1] or match[2], int(match[3]))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def kafka_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError("must be 1 to 249 letters, digits, dots, hyphens or underscores")
    return name


Address = Annotated[Listen, PlainValidator(Listen.parse), PlainSerializer(str)]
KafkaName = Annotated[str, AfterValidator(kafka_name)]
Text = Annotated[str, Field(min_length=1)]
Secret = Annotated[SecretStr, Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
