"""Settings of the services. Each has a HEADRACE_* variable, and a flag wins over it."""

import os
import re
from datetime import timedelta
from difflib import get_close_matches
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from headrace.arrangement import BLOCK_DEPTH, MOST_BLOCK_DEPTH
from headrace.durations import parse_duration
from headrace.errors import SetupError

_MIB = 1 << 20
_PREFIX = "HEADRACE_"
# Those that the SDK and the command line read for themselves.
_OTHERS = (
    "ACTOR", "ADDRESS", "APP", "DATA", "INTAKE_ADDRESS", "JSON", "SCHEDULER_ADDRESS", "TLS", "TLS_CA", "TOKEN",
)  # fmt: skip
# Kubernetes sets these, as NAME=VALUE, for each Service whose name starts with "headrace".
_INJECTED = re.compile(
    r"\w+_PORT=(tcp|udp|sctp)://|\w+_SERVICE_(HOST|PORT\w*)=|\w+_PORT_\d+_(TCP|UDP|SCTP)\w*="
)
Period = Annotated[timedelta, BeforeValidator(lambda value: parse_duration(value, "it"))]
Port = Annotated[
    Annotated[int, Field(ge=0, le=65535)] | None,
    BeforeValidator(lambda value: None if _INJECTED.match(f"{_PREFIX}PORT={value}") else value),
]
Size = Annotated[ByteSize, Field(gt=0, le=500 * _MIB)]


def _check_password(url: SecretStr) -> SecretStr:
    # libpq ends a password at its first @ or /, and takes the rest for a host or a name, which errors show.
    if re.match(r"[\w+]+://[^@/]*[@/][^?]*@", url.get_secret_value()):
        raise ValueError("in its user, password and database name, write @ as %40 and / as %2F")
    try:
        unquote(url.get_secret_value(), errors="strict").encode()
    except UnicodeError:
        raise ValueError("it is not UTF-8; write a % of its own as %25") from None
    return url


def _networks(listed: str) -> list[IPv4Network | IPv6Network]:
    return [ip_network(network) for network in listed.replace(",", " ").split()]


def _check_networks(listed: str) -> str:
    try:
        _networks(listed)
    except ValueError as error:
        raise ValueError(f"{error!s:.200}; list networks, such as 10.2.0.0/16,127.0.0.1") from None
    return listed


def _check_public_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+(/[^\s?#]*)?", url, re.IGNORECASE):
        raise ValueError("give the address at which people reach intake, such as https://hooks.example.com")
    return url.rstrip("/")


def _check_host(host: str) -> str:
    if not re.fullmatch(
        r"([\w-]{1,63}(\.[\w-]{1,63})*\.?)?|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*\]?", host, re.ASCII
    ):
        raise ValueError("give an address or a name, with no scheme and no port, such as 127.0.0.1")
    return host


def _check_hosts(hosts: str) -> str:
    for host in hosts.split(","):
        _check_host(host.strip())
    return hosts


def _check_build(label: str) -> str:
    if len(label) > 200 or not label.isprintable():
        raise ValueError("give at most 200 printable characters")
    return label


def _check_spelling(known: list[str]) -> None:
    """A misspelt setting would leave its default in force. Names unlike any are left to the app's own use."""
    for variable, value in os.environ.items():
        name = variable.removeprefix(_PREFIX)
        if name == variable or name.upper() in known or not value or _INJECTED.match(f"{variable}={value}"):
            continue
        words = set(name.split("_"))
        meant = get_close_matches(name, known, 2, 0.8) or [
            one for one in known if words < set(one.split("_"))
        ]
        if meant:
            raise SetupError(
                f"{variable} is not a setting; rename it to {' or '.join(_PREFIX + one for one in meant)}, or unset it"
            )


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True)

    host: Annotated[str, AfterValidator(_check_host)] = "127.0.0.1"
    grpc_port: Port = None
    http_port: Port = None
    database_url: Annotated[SecretStr, AfterValidator(_check_password)] | None = None
    prepared_statements: bool = True
    nats_url: SecretStr = SecretStr("nats://127.0.0.1:4222")
    nats_ca: Path | None = None
    nats_cert: Path | None = None
    nats_key: Path | None = None
    tokens: SecretStr = SecretStr("")
    allowed_hosts: Annotated[str, AfterValidator(_check_hosts)] = ""
    conductor_allowed_networks: Annotated[str, AfterValidator(_check_networks)] = ""
    tls_cert: Path | None = None
    tls_key: Path | None = None
    connection_age: Annotated[Period, Field(ge=timedelta(milliseconds=100), le=timedelta(days=7))] = (
        timedelta(minutes=5)
    )
    stop_delay: Period = timedelta(0)
    body_timeout: Annotated[Period, Field(gt=timedelta(0))] = timedelta(seconds=30)
    body_limit: Size = ByteSize(25 * _MIB)
    output_limit: Size = ByteSize(2 * _MIB)
    item_limit: Annotated[int, Field(ge=1, le=10_000_000)] = 100_000
    gather_limit: Size = ByteSize(64 * _MIB)
    block_depth: Annotated[int, Field(ge=1, le=MOST_BLOCK_DEPTH)] = BLOCK_DEPTH
    child_depth: Annotated[int, Field(ge=1, le=10_000)] = 32
    execution_retention: Period = timedelta(days=90)
    event_retention: Annotated[Period, Field(ge=timedelta(seconds=1))] = timedelta(days=90)
    retention_interval: Annotated[Period, Field(gt=timedelta(0))] = timedelta(minutes=1)
    test_run_ttl: Annotated[Period, Field(gt=timedelta(0))] = timedelta(seconds=60)
    public_url: Annotated[str, AfterValidator(_check_public_url)] = "http://127.0.0.1:7480"
    concurrency: Annotated[int, Field(ge=1, le=100_000)] = 256
    build: Annotated[str, AfterValidator(_check_build)] = ""
    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["info", "warning", "error"] = "info"

    @property
    def host_names(self) -> list[str]:
        return self.allowed_hosts.lower().replace(",", " ").split()

    @property
    def conductor_networks(self) -> list[IPv4Network | IPv6Network]:
        return _networks(self.conductor_allowed_networks)

    @classmethod
    def load(cls, **flags: Any) -> "Settings":
        """Flags that are None were not given."""
        _check_spelling([*map(str.upper, cls.model_fields), *_OTHERS])
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            name = str(error["loc"][0])
            label = f"--{name.replace('_', '-')}" if name in given else _PREFIX + name.upper()
            raise SetupError(f"{label} is wrong: {error['msg'].removeprefix('Value error, ')}") from None
