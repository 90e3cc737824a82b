"""Twins are two requests that differ in one respect: the first is valid, the second is not."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Post:
    api: str
    path: str
    headers: dict
    body: dict

    def __call__(self, **fields):
        """A copy with these fields in its body. None removes one."""
        return replace(self, body={k: v for k, v in (self.body | fields).items() if v is not None})

    def header(self, name, value):
        headers = self.headers | {name: value}
        return replace(self, headers={k: v for k, v in headers.items() if v is not None})


def user(content="Hi"):
    return {"role": "user", "content": content}


def assistant(content="Hello", **fields):
    return {"role": "assistant", "content": content, **fields}


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def nested(levels):
    return closed(a=nested(levels - 1)) if levels else STRING


def linked(**siblings):
    return closed(a={"$ref": "#/$defs/A", **siblings}) | {"$defs": {"A": STRING}}


STRING = {"type": "string"}
CLOSED = closed(a=STRING)
OPEN = CLOSED | {"additionalProperties": True}
RECURSIVE = closed(a={"$ref": "#"})
