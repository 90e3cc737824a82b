"""Writes asyncapi.yaml and schemas/ into the folder given. `make contracts` runs it."""

import json
import sys
from inspect import cleandoc
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from handloom_contracts.values import Value

# Reading fields' docstrings parses the source, which only this program has time for.
Value.model_config["use_attribute_docstrings"] = True

from handloom_contracts import costs, queries  # noqa: E402
from handloom_contracts.deltas import Delta  # noqa: E402
from handloom_contracts.events import FORMAT, READABLE, TYPE_PREFIX, Event  # noqa: E402
from handloom_contracts.facts import FACTS  # noqa: E402
from handloom_contracts.requests import Refusal, Started, StartRequest  # noqa: E402
from handloom_contracts.signals import SignalRequest  # noqa: E402

Json = dict[str, Any]

# The draft that AsyncAPI's own schema format extends.
DRAFT = "http://json-schema.org/draft-07/schema#"
TOKENS = {
    "tenant": "A separate set of streams and subjects. The default is `default`.",
    "thread": "The thread's id. All but letters, digits, `-` and `_` is percent-encoded.",
    "type": f"The event's type without `{TYPE_PREFIX}`, or `copy` if a fork or import copied it.",
    "by": "The agent that the event is about, or `_`.",
    "to": "Who must act on it: `<app>~<node>`, `_control~<app>`, `_control` or `_`.",
}


class ThreadsPage(queries.Page[queries.ThreadSummary]):
    """Threads, newest first."""


class RunsPage(queries.Page[queries.RunSummary]):
    """A thread's runs, oldest first."""


class LatestRunsPage(queries.CountedPage[queries.RunSummary]):
    """A team's runs, last updated first."""


class CostsPage(queries.Page[costs.CostRow]):
    """Groups of model calls."""


class InboxPage(queries.Page[Json]):
    """Open requests, oldest first. Each is an `AskedEvent` of event.json."""


PAGES: dict[type[queries.Query], type[BaseModel]] = {
    queries.ThreadsQuery: ThreadsPage,
    queries.RunsQuery: RunsPage,
    queries.LatestRunsQuery: LatestRunsPage,
    queries.InboxQuery: InboxPage,
    costs.CostsQuery: CostsPage,
}


class Portable(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def tagged_union_schema(self, schema: Any) -> Json:
        """OpenAPI's `discriminator` has another form in AsyncAPI, and `oneOf` does without it."""
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}


def definitions(*models: type[BaseModel]) -> Json:
    found: Json = models_json_schema(
        [(model, "validation") for model in models],
        ref_template="#/definitions/{model}",
        schema_generator=Portable,
    )[1]["$defs"]
    return found


def ref(name: str, file: str = "") -> Json:
    return {"$ref": f"{file and f'./schemas/{file}.json'}#/definitions/{name}"}


def schema(title: str, defined: Json, names: list[str], choice: str = "oneOf") -> Json:
    return {"$schema": DRAFT, "title": title, choice: [*map(ref, names)], "definitions": defined}


def event_schema() -> Json:
    envelope = Event.model_json_schema(schema_generator=Portable)
    attributes = envelope["properties"] | {
        "format": {"enum": list(READABLE)},
        "data": {"type": "object"},
    }
    defined = definitions(*FACTS.values())
    defined["Envelope"] = {
        "description": "The CloudEvents 1.0 attributes. One that is absent has its default.",
        "type": "object",
        "properties": attributes,
        "required": envelope["required"],
    }
    for name, fact in FACTS.items():
        own = {"type": {"const": TYPE_PREFIX + name}, "data": ref(fact.__name__)}
        defined[f"{fact.__name__}Event"] = {"allOf": [{"properties": own}, ref("Envelope")]}
    return schema("An event", defined, [f"{fact.__name__}Event" for fact in FACTS.values()])


def schemas() -> dict[str, Json]:
    def of(title: str, *models: type[BaseModel], choice: str = "oneOf") -> Json:
        return schema(title, definitions(*models), [model.__name__ for model in models], choice)

    return {
        "event": event_schema(),
        "delta": of("A piece of a reply", Delta),
        "start-request": of("A request to start a run", StartRequest),
        "start-reply": of("The reply to a request to start a run", Started, Refusal),
        "signal-request": of("A signal for a run", SignalRequest),
        # An empty query or page fits more than one kind.
        "query": of("A query to the projector", *PAGES, choice="anyOf"),
        "query-reply": of("The reply to a query", *PAGES.values(), Refusal, choice="anyOf"),
    }


def message(model: type[BaseModel], payload: Json) -> Json:
    return {"description": cleandoc(model.__doc__ or model.__name__), "payload": payload}


def channel(address: str | None, description: str, messages: list[str]) -> Json:
    tokens = {name: about for name, about in TOKENS.items() if f"{{{name}}}" in (address or "")}
    parameters = {name: {"description": about} for name, about in tokens.items()}
    return {
        "address": address,
        "description": description,
        **({"parameters": parameters} if parameters else {}),
        "messages": {name: {"$ref": f"#/components/messages/{name}"} for name in messages},
    }


def asyncapi() -> Json:
    def on(name: str) -> Json:
        return {"channel": {"$ref": f"#/channels/{name}"}}

    trace = {"type": "object", "properties": {"traceparent": {"type": "string"}}}
    messages = {
        **{name: message(f, ref(f"{f.__name__}Event", "event")) for name, f in FACTS.items()},
        "delta": message(Delta, ref("Delta", "delta")),
        "join": {"description": "An empty message.", "payload": {"type": "null"}},
        "start": message(StartRequest, ref("StartRequest", "start-request")) | {"headers": trace},
        "signal": message(SignalRequest, ref("SignalRequest", "signal-request")),
        "started": message(Started, ref("Started", "start-reply")),
        "refusal": message(Refusal, ref("Refusal", "start-reply")),
    }
    query_channels, query_operations = {}, {}
    for query, page in PAGES.items():
        asks, answers = f"{query.name}Query", f"{query.name}Page"
        messages[asks] = message(query, ref(query.__name__, "query"))
        messages[answers] = message(page, ref(page.__name__, "query-reply"))
        subject = f"handloom.{{tenant}}.query.{query.name}"
        query_channels[asks] = channel(subject, "One projector answers.", [asks])
        query_channels[answers] = channel(None, "The query's reply subject.", [answers, "refusal"])
        query_operations[asks] = {"action": "receive", **on(asks), "reply": on(answers)}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Handloom",
            "version": str(FORMAT),
            "description": "What Handloom sends and answers on NATS. See docs/reference/events.md.",
        },
        "defaultContentType": "application/json",
        "servers": {"nats": {"host": "127.0.0.1:4222", "protocol": "nats"}},
        "channels": {
            "events": channel(
                "handloom.{tenant}.event.{thread}.{type}.{by}.{to}",
                "The log, in the stream `handloom_events_<tenant>`. Only Handloom appends to it.",
                list(FACTS),
            ),
            "live": channel(
                "handloom.{tenant}.live.{thread}.{type}.{by}.{to}",
                "Each event once it is stored, over core NATS, at most once.",
                list(FACTS),
            ),
            "deltas": channel(
                "handloom.{tenant}.delta.{thread}",
                "A reply's text as the model writes it, at most once. It is not stored.",
                ["delta"],
            ),
            "joins": channel(
                "handloom.{tenant}.join.{thread}",
                "A new reader asks for the text so far, which is then sent again as deltas.",
                ["join"],
            ),
            "start": channel("handloom.{tenant}.start", "Any worker answers.", ["start"]),
            "signal": channel("handloom.{tenant}.signal", "Any worker answers.", ["signal"]),
            "inbox": channel(None, "The request's reply subject.", ["started", "refusal"]),
            **query_channels,
        },
        "operations": {
            "appendEvent": {"action": "send", **on("events")},
            "repeatEvent": {"action": "send", **on("live")},
            "streamReply": {"action": "send", **on("deltas")},
            "resendReply": {"action": "receive", **on("joins")},
            "startRun": {"action": "receive", **on("start"), "reply": on("inbox")},
            "sendSignal": {"action": "receive", **on("signal"), "reply": on("inbox")},
            **query_operations,
        },
        "components": {"messages": messages},
    }


def main(folder: Path) -> None:
    (folder / "schemas").mkdir(exist_ok=True)
    for name, each in schemas().items():
        (folder / "schemas" / f"{name}.json").write_text(json.dumps(each, indent=2) + "\n")
    text = yaml.safe_dump(asyncapi(), sort_keys=False, width=100)
    (folder / "asyncapi.yaml").write_text(f"# Generated by `make contracts`.\n{text}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
