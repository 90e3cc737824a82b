"""Fits attachments to what a provider takes, so that no image or file can fail a thread for good.

An image is shrunk or converted. What cannot be sent becomes a note to the model that says so.
"""

import base64
import hashlib
import io
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from cachetools import LRUCache, cached

from handloom.models.prompt import Prompt
from handloom_contracts.messages import Media, Message

PDF = "application/pdf"
PNG, JPEG, GIF, WEBP = (f"image/{name}" for name in ("png", "jpeg", "gif", "webp"))
_FORMATS = {"PNG": PNG, "JPEG": JPEG, "MPO": JPEG, "GIF": GIF, "WEBP": WEBP}
_CACHED_CHARACTERS = 64 << 20


@dataclass(frozen=True)
class MediaLimits:
    """Sizes are characters of base64, and sides are pixels."""

    types: frozenset[str] = frozenset({PDF, PNG, JPEG, WEBP})
    side: int = 8_000
    crowd: int = 20
    crowded_side: int = 8_000
    """The longest side in a request with more than `crowd` images."""
    image_size: int = 10_000_000
    count: int = 500
    total_size: int = 45_000_000


def fit(prompt: Prompt, limits: MediaLimits) -> Prompt:
    """Blocks while it converts images. Where a request has no room for all, the oldest give way."""
    images = sum(m.media_type != PDF for message in prompt.messages for m in message.media)
    side = limits.crowded_side if images > limits.crowd else limits.side
    count, room = limits.count, limits.total_size

    def fitted(media: Media) -> Media | str:
        nonlocal count, room
        if count and media.media_type in _FORMATS.values():
            image = _image(media, limits.types, side, limits.image_size)
            if image is None:
                return "it has too many pixels"
            media = media.model_copy(update=image)
        if media.media_type == PDF and PDF not in limits.types:
            return "this model's server does not take PDFs"
        if not count or len(media.base64) > room:
            return "the request has no room for it"
        count, room = count - 1, room - len(media.base64)
        return media

    newest_first = [_with_media(message, fitted) for message in reversed(prompt.messages)]
    return replace(prompt, messages=newest_first[::-1])


def without_refused(prompt: Prompt) -> Prompt | None:
    """What to send after a provider refused an attachment, or None if the refusal must stand.

    It does not say which one, so the older ones go first. What a user has only just attached is
    never dropped: they are better served by the error.
    """
    older, newest = prompt.messages[:-1], prompt.messages[-1:]

    def drop(message: Message) -> Message:
        return _with_media(message, lambda _: "the provider refused an attachment")

    if any(message.media for message in older):
        return replace(prompt, messages=[*map(drop, older), *newest])
    if any(message.media and message.role == "tool" for message in newest):
        return replace(prompt, messages=[*older, *map(drop, newest)])
    return None


def _with_media(message: Message, change: Callable[[Media], Media | str]) -> Message:
    """`change` gives an attachment's new form, or the reason why it is left out."""
    if not message.media:
        return message
    changed = [(media, change(media)) for media in reversed(message.media)][::-1]
    notes = [
        f"[The attachment {old.name or old.media_type!r} cannot be shown: {new}.]"
        for old, new in changed
        if isinstance(new, str)
    ]
    kept = tuple(new for _, new in changed if isinstance(new, Media))
    text = "\n".join(filter(None, [message.content, *notes]))
    return message.model_copy(update={"media": kept, "text": text})


@cached(
    LRUCache(_CACHED_CHARACTERS, lambda fields: 500 + len((fields or {}).get("base64", ""))),
    key=lambda media, *limits: (hashlib.sha256(media.base64.encode()).digest(), *limits),
    lock=threading.Lock(),
)
def _image(media: Media, types: frozenset[str], side: int, size: int) -> dict[str, str] | None:
    """The fields of `media` that must change, or None if it is too large to open safely."""
    from PIL import Image, ImageOps

    try:
        data = io.BytesIO(base64.b64decode(media.base64))
        image: Image.Image = Image.open(data, formats=("PNG", "JPEG", "GIF", "WEBP"))
        # Providers refuse an image that is not of the type that it claims.
        kind = _FORMATS[image.format or ""]
        if kind in types and max(image.size) <= side and len(media.base64) <= size:
            return {"media_type": kind}
        image = ImageOps.exif_transpose(image).convert("RGBA")
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        return None
    except (OSError, ValueError, SyntaxError):
        # The provider may read what Pillow cannot, and `without_refused` follows if it does not.
        return {}
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    kind = JPEG if kind == JPEG or len(media.base64) > size else PNG
    while True:
        flat.thumbnail((side, side))
        flat.save(saved := io.BytesIO(), kind.removeprefix("image/"), quality=85)
        if len(encoded := base64.b64encode(saved.getvalue())) <= size:
            return {"media_type": kind, "base64": encoded.decode()}
        if kind == JPEG:
            side = max(flat.size) * 3 // 4
        kind = JPEG
