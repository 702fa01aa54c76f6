"""Settings of the services. Each has a HEADRACE_* variable, and a flag wins over it."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from headrace.arrangement import BLOCK_DEPTH, MOST_BLOCK_DEPTH
from headrace.durations import parse_duration
from headrace.errors import SetupError

_MIB = 1 << 20
Period = Annotated[timedelta, BeforeValidator(lambda value: parse_duration(value, "it"))]
Port = Annotated[int, Field(ge=0, le=65535)]
Size = Annotated[ByteSize, Field(gt=0, le=500 * _MIB)]


def _check_password(url: SecretStr) -> SecretStr:
    # libpq ends a password at its first @ or /, and takes the rest for a host or a name, which errors show.
    if re.match(r"[\w+]+://[^@/]*[@/][^?]*@", url.get_secret_value()):
        raise ValueError("in its user, password and database name, write @ as %40 and / as %2F")
    return url


def _check_public_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+(/[^\s?#]*)?", url, re.IGNORECASE):
        raise ValueError("give the address at which people reach intake, such as https://hooks.example.com")
    return url.rstrip("/")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HEADRACE_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    grpc_port: Port | None = None
    http_port: Port | None = None
    database_url: Annotated[SecretStr, AfterValidator(_check_password)] | None = None
    prepared_statements: bool = True
    nats_url: SecretStr = SecretStr("nats://127.0.0.1:4222")
    nats_ca: Path | None = None
    nats_cert: Path | None = None
    nats_key: Path | None = None
    tokens: SecretStr = SecretStr("")
    allowed_hosts: str = ""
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
    concurrency: Annotated[int, Field(ge=1, le=1_000_000)] = 256
    build: str = ""
    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["info", "warning", "error"] = "info"

    @classmethod
    def load(cls, **flags: Any) -> "Settings":
        """Flags that are None were not given."""
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            name = str(error["loc"][0])
            label = f"--{name.replace('_', '-')}" if name in given else f"HEADRACE_{name.upper()}"
            raise SetupError(f"{label} is wrong: {error['msg'].removeprefix('Value error, ')}") from None
