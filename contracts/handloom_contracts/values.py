"""The base of every stored value, and the reference that stands in for a large one."""

from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Immutable. Unknown fields are ignored, so a format can gain optional ones."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Blob(Value):
    """Names a JSON object in the tenant's object store: `<thread token>/<digest>`."""

    digest: str
    size: int
    mentions: tuple[str, ...] = ()
    """The run's stop phrases that occur in the stored text, so that deciding needs no blob."""
    item: int | None = None
    """If set, only this element of the stored `data` list is meant."""


class Bulky(Value):
    """A value that may be large. When `blob` is set, the fields in `bulk` are stored there."""

    bulk: ClassVar[frozenset[str]]
    blob: Blob | None = None

    def stub(self, blob: Blob) -> Self:
        """What stays in the event."""
        return type(self)(**{name: v for name, v in self if name not in self.bulk} | {"blob": blob})
