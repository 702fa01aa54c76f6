"""Declaring sources."""

import re

from headrace.durations import Duration, parse_duration
from headrace.errors import InvalidArgument
from headrace.keys import check_path
from headrace.names import check_name
from headrace.providers import PROVIDERS


class Source:
    """Something that receives deliveries, at /hooks/NAME. Several workflows can share one.

    With a `provider`, each webhook's signature is checked against the secret in intake's environment
    variable `secret_env`. Without one, webhooks need a token once tokens are configured, unless it is
    `public`. Its events are kept for `retention`. `correlate` is the dotted path of the key in their
    bodies that `wait_for`, `cancel_on` and `pause_on` go by.
    """

    def __init__(
        self,
        name: str,
        *,
        provider: str | None = None,
        secret_env: str | None = None,
        retention: Duration | None = None,
        public: bool = False,
        correlate: str | None = None,
    ) -> None:
        self.name = check_name(name, "source")
        self.provider = provider if provider is None else str(provider).strip().lower()
        if self.provider is not None and self.provider not in PROVIDERS:
            raise InvalidArgument(f"the provider of source {name!r} is not one of {', '.join(PROVIDERS)}")
        # Its value is not shown, in case it is the secret itself.
        if secret_env is not None and not re.fullmatch(
            r"(?!HEADRACE_)[A-Z_][A-Z0-9_]{0,99}", str(secret_env)
        ):
            raise InvalidArgument(
                f"secret_env of source {name!r} must be the name of an environment variable, in capitals, "
                "and not start with HEADRACE_"
            )
        if secret_env is not None and provider is None:
            raise InvalidArgument(
                f"source {name!r} has a secret but no provider, so nothing would be checked; give one"
            )
        if not isinstance(public, bool):
            raise InvalidArgument(f"public is {public!r}; give True or False")
        self.secret_env = secret_env
        self.retention = None if retention is None else parse_duration(retention, "retention")
        if self.retention is not None and self.retention.total_seconds() < 1:
            raise InvalidArgument(f"retention is {retention!r}; give at least a second")
        self.public = public
        self.correlate = None if correlate is None else check_path(correlate, f"correlate of source {name!r}")

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


def name_of(source: Source | str) -> str:
    return source.name if isinstance(source, Source) else check_name(source, "source")
