"""The images that Anthropic Messages refuses."""

import base64
import io
from collections.abc import Iterator

from PIL import Image

from handloom.testing.provider.errors import reject
from handloom.testing.provider.request import Json

_LARGEST = 10 * 1024 * 1024


def check(blocks: list[Json]) -> None:
    sources = list(_sources(blocks))
    if len(sources) > 100:
        reject("image-count", f"too many images: {len(sources)} > 100")
    side = 2000 if len(sources) > 20 else 8000
    for source in sources:
        if (size := len(source["data"])) > _LARGEST:
            reject("image-size", f"image exceeds 10 MB maximum: {size} bytes > {_LARGEST} bytes")
        try:
            image = Image.open(io.BytesIO(base64.b64decode(source["data"])))
        except OSError:
            # A test may stand a few bytes in for a picture.
            continue
        if max(image.size) > side:
            reject("image-size", f"image dimensions exceed max allowed size: {side} pixels")
        if image.get_format_mimetype() != source["media_type"]:
            reject("image-type", "Image does not match the provided media type")


def _sources(blocks: list[Json]) -> Iterator[Json]:
    for block in blocks:
        if block["type"] == "image" and "data" in block["source"]:
            yield block["source"]
        elif block["type"] == "tool_result" and isinstance(block.get("content"), list):
            yield from _sources(block["content"])
