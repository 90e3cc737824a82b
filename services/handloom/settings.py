"""A process's settings. Each is an environment variable, listed in docs/settings.md."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    PositiveInt,
    ValidationError,
)

from handloom.errors import UsageError, problems


def _variable(name: str) -> str:
    return name.upper() if name.startswith("nats_") else f"HANDLOOM_{name.upper()}"


def _listed(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


_Key = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{43}=$")]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=_variable, hide_input_in_errors=True)

    nats_url: str | None = Field(default=None, repr=False)
    """One URL, or several with commas between them. Without it, the local server is used."""
    nats_token: str | None = Field(default=None, repr=False)
    nats_user: str | None = None
    nats_password: str | None = Field(default=None, repr=False)
    nats_creds: FilePath | None = None
    nats_ca: FilePath | None = None
    nats_cert: FilePath | None = None
    nats_key: FilePath | None = None
    nats_js_domain: str | None = Field(default=None, pattern=r"^[^\s.*>]+$")
    """The JetStream domain that holds the streams, for a connection through a leaf node."""

    tenant: str = Field(default="default", pattern=r"^[A-Za-z0-9_-]{1,48}$")
    app: str | None = None
    """The scope of node names. By default, the team file's name."""
    data: Path = Path(".handloom")
    replicas: int | None = Field(default=None, ge=1, le=5)
    """Copies of each stream when it is created: by default, three on a cluster."""
    store_mb: int | None = Field(default=None, ge=8)
    """The room of a tenant's streams when they are created, if the account requires a limit."""
    lease: float = Field(default=6, ge=0.3, le=3600)
    """Seconds of silence after which a worker's steps go to another replica."""
    drain: float = Field(default=25, ge=0, le=86400)
    """Seconds that calls in flight may take to finish when a worker is told to stop."""
    concurrency: PositiveInt = 2000
    """Steps of each node that one replica runs at once."""
    retention_days: float | None = Field(default=None, gt=0, le=36500)
    """Workers erase threads that finished longer ago than this. By default, all are kept."""
    cache_mb: PositiveInt = 64
    log_format: Literal["text", "json"] = "text"

    token: str | None = Field(default=None, repr=False)
    """The gateway's tokens, with commas between them."""
    read_token: str | None = Field(default=None, repr=False)
    answer_private_key: _Key | None = Field(default=None, repr=False)
    """Signs answers. Give it to the gateway alone."""
    answer_public_keys: Annotated[tuple[_Key, ...], BeforeValidator(_listed)] = ()
    """With any, a worker trusts only the answers that one of them has signed."""
    jaeger_url: str | None = Field(default=None, pattern=r"^https?://\S+$")

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        """From the environment. Overrides are given by field name, and None is no override."""
        given = {name: value for name, value in os.environ.items() if value.strip()}
        given |= {_variable(name): v for name, v in overrides.items() if v is not None}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UsageError(f"Correct this setting: {problems(error)}") from None
