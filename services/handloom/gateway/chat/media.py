"""Images and PDFs, which a chat sends inside its request. No address is ever fetched."""

import re
from base64 import b64encode
from urllib.parse import unquote, unquote_to_bytes

from pydantic import ValidationError

from handloom.errors import UsageError, problems
from handloom_contracts.messages import Media

_DATA_URL = re.compile(r"data: *([\w.+-]+/[\w.+-]+) *(;[^,]*)?,", re.IGNORECASE)


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{media.base64}"


def media_at(url: str, name: str | None = None) -> Media:
    if not (found := _DATA_URL.match(url)):
        raise UsageError("Send images and files as base64 `data:` URLs. No address is fetched.")
    data = url[found.end() :]
    if "base64" in (found[2] or "").lower().replace(" ", "").split(";"):
        data = "".join(unquote(data).split())
    else:
        data = b64encode(unquote_to_bytes(data)).decode()
    try:
        return Media(media_type=found[1].lower(), base64=data, name=name)
    except ValidationError as error:
        raise UsageError(f"Correct the `data:` URL: {problems(error)}") from None
