import io
import subprocess
import sys
from collections import Counter, deque
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydantic import BaseModel, Field

from handloom import Agent, Media, node
from handloom.testing import Call
from handloom.tools.base import as_result
from handloom.user_code.values import as_message

PNG = Media(media_type="image/png", base64="iVBORw0KGgo=")
SALES = pd.DataFrame({"shop": ["北", "b", "b"], "sold": [1, 2, 3], "price": [0.5, None, 2.0]})


@dataclass
class Stats:
    mean: Any


class Report(BaseModel):
    body: Any
    private: str = Field("kept back", exclude=True)


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (SALES[:1], [{"shop": "北", "sold": 1, "price": 0.5}]),
        (SALES[1:2], [{"index": 1, "shop": "b", "sold": 2, "price": None}]),
        (
            SALES.groupby("shop")[["sold"]].sum(),
            [{"shop": "b", "sold": 5}, {"shop": "北", "sold": 1}],
        ),
        (SALES[["sold", "sold"]][:1], {"columns": ["sold", "sold"], "rows": [[1, 1]]}),
        (SALES[:0], []),
        (SALES.sold, [1, 2, 3]),
        (SALES.shop.value_counts(), {"b": 2, "北": 1}),
        (SALES.set_index("shop").sold, [["北", 1], ["b", 2], ["b", 3]]),
        (SALES.groupby(["shop", "sold"]).size(), {"b,2": 1, "b,3": 1, "北,1": 1}),
        (SALES.shop.unique(), ["北", "b"]),
        (SALES.columns, ["shop", "sold", "price"]),
        (SALES.sold.sum(), 6),
        (SALES.astype({"shop": "category"}).dtypes[:2], {"shop": "category", "sold": "int64"}),
        ({1: "a", "1": "b"}, [[1, "a"], ["1", "b"]]),
        (pd.Series(pd.to_datetime(["2026-01-02", None])), ["2026-01-02T00:00:00", None]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Series([7], index=[pd.Period("2026-01")]), {"2026-01": 7}),
        (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        (np.array([np.nan, -np.inf], dtype=np.longdouble), [None, "-Infinity"]),
        (np.array(["2026-01-02", "NaT"], "M8[ns]"), ["2026-01-02T00:00:00.000000000", None]),
        (np.array([(1, 2.5)], dtype=[("a", "i4"), ("b", "f8")]), [{"a": 1, "b": 2.5}]),
        ({np.int64(1): np.bool_(True)}, {"1": True}),
        (Stats(np.float32(0.5)), {"mean": 0.5}),
        (Report(body=np.arange(2)), {"body": [0, 1]}),
        ([Decimal("0.10"), Fraction(1, 3), date(2026, 1, 2)], ["0.10", "1/3", "2026-01-02"]),
        ([b"caf\xc3\xa9", b"\xff\x00"], ["café", {"base64": "/wA="}]),
        (
            [{"b", "c", "a"}, range(2), deque([1]), {1: 2}.keys()],
            [["a", "b", "c"], [0, 1], [1], [1]],
        ),
        ([Counter("aa"), MappingProxyType({"a": 1})], [{"a": 2}, {"a": 1}]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_everyday_value_is_a_result(value, data):
    result = as_result(value)
    assert (result.text, result.data) == ("", data)


def test_a_lone_missing_value_is_not_an_empty_result():
    assert as_result(pd.NA).content == as_result(float("nan")).content == "null"


@pytest.mark.parametrize(
    ("value", "content"),
    [
        (["Sales", PNG], "Sales"),
        ((PNG, "Sales"), "Sales"),
        ([{"total": 3}, PNG], '[{"total":3},"(attachment 1)"]'),
        ({"chart": PNG}, '{"chart":"(attachment 1)"}'),
        (Report(body=PNG), '{"body":"(attachment 1)"}'),
        (io.BytesIO(b"\x89PNG\r\n\x1a\n"), ""),
        (["Red", Image.new("RGB", (1, 1), "red")], "Red"),
    ],
)
def test_an_image_is_attached_wherever_it_stands(value, content):
    result = as_result(value)
    assert (result.content, [each.media_type for each in result.media]) == (content, ["image/png"])


def test_data_for_code_keeps_its_media_fields():
    assert as_message("assistant", {"chart": PNG}).data == {"chart": PNG.model_dump()}


def test_a_result_that_cannot_be_read_does_not_look_like_a_call_that_failed():
    loop = []
    loop.append(loop)
    for value in loop, {"rows": (1 / 0 for _ in "a")}, Report(body=object()), 10**5000:
        assert as_result(value).text.startswith("The call was made")


def test_no_data_library_is_imported():
    script = "import sys, handloom.tools.base as b; b.as_result({range(2)}); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "PIL"} & {*imported}


async def test_a_caption_and_its_image_reach_the_model(run, provider):
    def chart():
        return ["Sales by month", PNG]

    provider.script = {"clerk": [Call("chart"), "Seen."]}
    await run(Agent("clerk", "claude-sonnet-5-5", tools=[chart]))
    assert (provider.requests[1].last.text, provider.requests[1].last.media) == (
        "Sales by month",
        ["image/png"],
    )


async def test_a_node_may_return_a_table(run):
    assert (await run(node(name="sums")(lambda ctx: SALES[["sold"]].sum()))).output == {"sold": 6}
