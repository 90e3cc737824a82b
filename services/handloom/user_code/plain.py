"""Reduces tables, arrays, images and other everyday values to lists, dicts, scalars and `Media`.

No library is imported here. If a value is a library's, then the user has imported it already.
"""

import dataclasses
import math
import re
import sqlite3
import sys
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from io import BytesIO
from types import SimpleNamespace
from typing import Any

from pydantic_core import to_jsonable_python

from handloom_contracts.messages import Media

MEDIA_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    "application/pdf": rb"%PDF-\d",
}
"""The kinds of file that models read, and how each begins."""

# Polars, Arrow, NumPy, PyTorch and `array` each have one of these.
_TO_LIST = ("to_dicts", "to_pylist", "tolist", "to_list")


def plain(value: Any) -> Any:
    """Raises `ValueError` for a value that has no such form."""
    if value is None or type(value) in (str, int, bool) or isinstance(value, Media):
        return value
    if isinstance(value, float):
        if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        return None if math.isnan(value) else float(value)
    if isinstance(value, dict):
        pairs = [(_key(key), plain(item)) for key, item in value.items()]
        # JSON's keys are text, so 1 and "1" would become one entry.
        is_distinct = len({str(key) for key, _ in pairs}) == len(pairs)
        return dict(pairs) if is_distinct else [list(pair) for pair in pairs]
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if (simpler := _simpler(value)) is not value:
        return plain(simpler)
    return to_jsonable_python(value, inf_nan_mode="null", fallback=_inside_a_model)


def _inside_a_model(value: Any) -> Any:
    if _simpler(value) is value:
        raise ValueError(f"{type(value).__name__} has no form in JSON")
    return plain(value)


def _key(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_key, key))
    simple = plain(key)
    return simple if isinstance(simple, str | int | float) else str(key)


def _simpler(value: Any) -> Any:
    """One step towards plain data. The value itself if pydantic must take it from here."""
    kind = type(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _from_bytes(bytes(value))
    if isinstance(value, str | Enum) or hasattr(kind, "__pydantic_serializer__"):
        return value
    for library, convert in (("pandas", _from_pandas), ("numpy", _from_numpy)):
        if (module := sys.modules.get(library)) and (
            simpler := convert(module, value)
        ) is not value:
            return simpler
    if method := next((name for name in _TO_LIST if hasattr(kind, name)), None):
        return getattr(value, method)()
    if isinstance(value, BytesIO):
        return value.getvalue()
    if hasattr(kind, "savefig"):  # Matplotlib and seaborn
        value.savefig(picture := BytesIO(), format="png")
        return picture
    if hasattr(kind, "_repr_png_"):  # Pillow, and whatever else a notebook shows as a picture
        return value._repr_png_() or value
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, Mapping | sqlite3.Row):
        return dict(value)
    if isinstance(value, set | frozenset):
        with suppress(TypeError):
            return sorted(value)
    return list(value) if isinstance(value, Collection | Iterator) else value


def _from_bytes(content: bytes) -> str | Media | dict[str, str]:
    for media_type, signature in MEDIA_SIGNATURES.items():
        if re.match(signature, content):
            return Media(media_type=media_type, base64=b64encode(content).decode())
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(content).decode()}


def _from_numpy(numpy: Any, value: Any) -> Any:
    if isinstance(value, numpy.dtype):
        return str(value)
    if not isinstance(value, numpy.ndarray | numpy.generic):
        return value
    if value.dtype.names and value.ndim == 0:
        return {name: value[name] for name in value.dtype.names}
    # `tolist` would give times in nanoseconds as bare integers, and drop the names of fields.
    if value.dtype.names or value.dtype.kind in "mM":
        return list(value) if value.ndim else None if numpy.isnat(value) else str(value)
    return (value.astype(float) if value.dtype.kind == "f" else value).tolist()


def _from_pandas(pandas: Any, value: Any) -> Any:
    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, pandas.Period | pandas.Interval | pandas.api.extensions.ExtensionDtype):
        return str(value)
    if not isinstance(value, pandas.DataFrame | pandas.Series):
        return value
    is_labelled = any(value.index.names) or not value.index.equals(pandas.RangeIndex(len(value)))
    if isinstance(value, pandas.Series):
        if not is_labelled:
            return value.tolist()
        return dict(value.items()) if value.index.is_unique else list(value.items())
    table = value.reset_index(allow_duplicates=True) if is_labelled else value
    columns, rows = list(table.columns), list(table.itertuples(index=False, name=None))
    if not table.columns.is_unique:
        return {"columns": columns, "rows": rows}
    return [dict(zip(columns, row, strict=True)) for row in rows]
