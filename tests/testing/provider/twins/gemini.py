from dataclasses import replace

from handloom.testing.provider import seals
from tests.testing.provider.twins.common import CLOSED, RECURSIVE, STRING, Post, closed, linked

MODEL, OLD, NEXT = "gemini-3.6-flash", "gemini-2.5-pro", "gemini-4-neon"
TEXT = {"text": "Hi"}
UNSIGNED = {"functionCall": {"name": "add", "args": {}}}
CALL = UNSIGNED | {"thoughtSignature": seals.thought_signature(MODEL, UNSIGNED)}
FOREIGN = UNSIGNED | {"thoughtSignature": "skip_thought_signature_validator"}


def user(*parts):
    return {"role": "user", "parts": parts}


def model(*parts):
    return {"role": "model", "parts": parts}


def at(name, request, version="v1"):
    return replace(request, path=f"/{version}/models/{name}:generateContent")


post = at(MODEL, Post("gemini", "", {"x-goog-api-key": "key"}, {"contents": [user(TEXT)]}))


def after(*contents):
    return post(contents=[user(TEXT), *contents])


def result(**fields):
    return {"functionResponse": {"name": "add", "response": {"output": "1"}, **fields}}


def config(**fields):
    return post(generationConfig=fields)


def thinking(**fields):
    return config(thinkingConfig=fields)


def output(schema):
    return config(responseMimeType="application/json", responseJsonSchema=schema)


def tool(name="add", on=post, **fields):
    return on(tools=[{"functionDeclarations": [{"name": name, **fields}]}])


STEP = after(model(CALL), user(result()))
FORCED = post(toolConfig={"functionCallingConfig": {"mode": "ANY"}})

TWINS = [
    ("key", post, post.header("x-goog-api-key", None)),
    ("version", at("gemini-flash-latest", post, "v1beta"), at("gemini-flash-latest", post)),
    ("output-limit", config(maxOutputTokens=1), config(maxOutputTokens=0)),
    ("thinking-mode", thinking(thinkingLevel="LOW"), at(OLD, thinking(thinkingLevel="LOW"))),
    ("thinking-mode", thinking(thinkingBudget=9), at(NEXT, thinking(thinkingBudget=9))),
    ("sampling", config(presencePenalty=1), at(NEXT, config(presencePenalty=1))),
    ("output-format", output(CLOSED), config(responseJsonSchema=CLOSED)),
    ("output-format", tool(on=output(CLOSED)), at(OLD, tool(on=output(CLOSED)))),
    ("schema", output(CLOSED), output(closed(a=STRING | {"pattern": "a"}))),
    ("schema", output(linked()), output(linked(title="A"))),
    ("schema", output(RECURSIVE | {"required": []}), output(RECURSIVE)),
    ("schema", tool(parametersJsonSchema=CLOSED), tool(parameters=CLOSED)),
    ("tool-name", tool("a.1"), tool("1.a")),
    ("tool-choice", tool(on=FORCED), FORCED),
    ("role", after(user(TEXT)), after({"role": "assistant", "parts": [TEXT]})),
    ("empty", post, post(contents=[])),
    ("empty", after(user(TEXT)), after(user())),
    ("empty", after(user(TEXT)), after(user({"text": ""}))),
    ("last-turn", at(OLD, after(model(TEXT))), after(model(TEXT))),
    ("call-position", STEP, after(model(TEXT), model(CALL), user(result()))),
    ("orphan-result", STEP, after(user(result()))),
    ("unanswered-call", STEP, after(model(CALL, UNSIGNED), user(result()))),
    ("unanswered-call", STEP, after(model(CALL), user(result(name="sub")))),
    (
        "mixed-results",
        after(model(CALL), user(result()), user(TEXT)),
        after(model(CALL), user(result(), TEXT)),
    ),
    ("arguments", STEP, after(model(CALL), user(result(response="1")))),
    ("signature", STEP, at(NEXT, STEP)),
    (
        "missing-reasoning",
        after(model(FOREIGN), user(result())),
        after(model(UNSIGNED), user(result())),
    ),
    (
        "missing-reasoning",
        after(model(UNSIGNED), user(result()), user(TEXT)),
        after(model(UNSIGNED), user(result())),
    ),
]
