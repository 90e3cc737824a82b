"""A process's settings. Each is an environment variable, listed in docs/reference/settings.md."""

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
_Url = Annotated[str, Field(pattern=r"^https?://\S+$")]
_Origin = Annotated[str, Field(pattern=r"^[a-z][a-z0-9+.-]*://[^\s/*]+$")]
_Seed = Annotated[str, Field(min_length=32)]
_AppKey = Annotated[str, Field(pattern=r"^.+:[A-Za-z0-9_-]{43}=$")]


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
    release: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$")
    """The name of this version of the app's code. By default, a digest of that code."""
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
    gateway_url: _Url | None = None
    """Where a client that has no private key sends its answers to be signed."""
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    jwt_secret: str | None = Field(default=None, min_length=32, repr=False)
    """For HS256. Without it, the keys come from the issuer's discovery document."""
    jwt_roles_claim: str = "roles"
    console_client_id: str | None = None
    """The console's public client at the issuer. With it, the console offers to sign in there."""
    console_sign_in: str = "scope=openid"
    """Added to the query of the issuer's authorization endpoint."""
    operator_role: str = "operator"
    viewer_role: str = "viewer"
    public_teams: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """The teams to which end users may give tasks."""
    cors_origins: Annotated[tuple[_Origin, ...], BeforeValidator(_listed)] = ()
    user_runs: PositiveInt = 30
    """Runs that one end user may start in a minute, at each gateway replica."""
    user_streams: PositiveInt = 20
    """Streams and other requests that one end user may hold open, at each gateway replica."""
    answer_private_key: _Key | None = Field(default=None, repr=False)
    """Signs answers. Give it to the gateway alone."""
    answer_public_keys: Annotated[tuple[_Key, ...], BeforeValidator(_listed)] = ()
    """With any, a worker trusts only the answers that one of them has signed."""
    secrets_key: Annotated[tuple[_Seed, ...], BeforeValidator(_listed)] = Field((), repr=False)
    """Opens the run secrets of one app. New ones are sealed to the first."""
    secrets_public_keys: Annotated[tuple[_AppKey, ...], BeforeValidator(_listed)] = ()
    """Each is `APP:KEY`. With any, a caller seals secrets to no key from the registry."""
    secrets_retry_hours: float = Field(default=24, ge=0, le=8760)
    """How long a run that can be retried keeps its secrets."""
    jaeger_url: _Url | None = None

    @classmethod
    def read(cls, **overrides: Any) -> Self:
        """From the environment. Overrides are given by field name, and None is no override."""
        given = {name: value for name, value in os.environ.items() if value.strip()}
        given |= {_variable(name): v for name, v in overrides.items() if v is not None}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UsageError(f"Correct this setting: {problems(error)}") from None
