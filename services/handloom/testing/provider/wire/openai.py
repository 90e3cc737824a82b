"""What OpenAI's two APIs spell alike: errors and message content."""

from typing import Any

from handloom.testing.provider.errors import ApiError
from handloom.testing.provider.request import Json

STREAM_ERROR = "The server had an error while processing your request."
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def error_body(error: ApiError) -> Json:
    kind, code = "invalid_request_error", error.code
    if error.quota:
        kind = code = "insufficient_quota"
    elif error.status == 429:
        kind = "requests"
    elif error.status >= 500:
        kind = "server_error"
    if not error.rule:
        code = code or _CODES.get(error.status)
    return {"error": {"message": error.message, "type": kind, "param": error.param, "code": code}}


def read_content(content: str | list[Json] | None) -> tuple[str, list[str]]:
    """A message's text and media types."""
    if content is None or isinstance(content, str):
        return content or "", []
    texts, media = [], []
    for part in content:
        if part["type"] in _TEXT_PARTS:
            texts.append(part["refusal" if part["type"] == "refusal" else "text"])
        else:
            media.append(_media_type(part))
    return "\n".join(texts), media


def _media_type(part: Json) -> str:
    source: Any = part.get("image_url") or part.get("file", part).get("file_data") or ""
    url: str = source["url"] if part["type"] == "image_url" else source
    if url.startswith("data:"):
        return url[len("data:") : url.index(";")]
    return "image/*" if "image" in part["type"] else "application/pdf"
