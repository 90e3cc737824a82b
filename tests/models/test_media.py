"""No attachment fails a thread for good."""

import base64
import io
import random

import pytest
from PIL import Image

from handloom.models import Model, ModelError, complete
from handloom_contracts.messages import Message, ToolCall
from tests.models.common import CLAUDE, IMAGE, PDF, picture, prompt, result, served, user, values

CALL = ToolCall(id="1", name="add", arguments="{}")
CALLED = Message(role="assistant", calls=(CALL,))
REFUSAL = {"error": {"type": "invalid_request_error", "message": "Could not process image"}}


def sizes(request):
    sent = values(request.body, "data")
    return [Image.open(io.BytesIO(base64.b64decode(data))).size for data in sent]


async def test_a_tall_screenshot_is_shrunk_and_a_small_one_is_untouched(provider):
    small = picture(30, 20)
    returned = result(CALL, media=(picture(100, 16_000), small))

    await complete(Model(CLAUDE), prompt(user(), CALLED, returned))

    assert sizes(provider.requests[-1]) == [(50, 8000), (30, 20)]
    assert small.base64 in values(provider.requests[-1].body, "data")


async def test_a_heavy_image_is_compressed(provider):
    noise = picture(1650, 1650, pixels=random.Random(0).randbytes(3 * 1650 * 1650))
    assert len(noise.base64) > 10 * 2**20

    await complete(Model(CLAUDE), prompt(user(media=(noise,))))

    assert sizes(provider.requests[-1]) == [(1650, 1650)]


@pytest.mark.parametrize(
    ("count", "sent", "side"), [(20, 20, 2500), (21, 21, 2000), (103, 100, 2000)]
)
async def test_many_images(provider, count, sent, side):
    await complete(Model(CLAUDE), prompt(*[user(media=(picture(2500, 5),))] * count))

    request = provider.requests[-1]
    assert [width for width, _ in sizes(request)] == [side] * sent
    assert request.text.count("cannot be shown") == count - sent


async def test_a_mislabelled_image_gets_its_real_type(provider):
    photo = picture(4, 4, "jpeg").model_copy(update={"media_type": "image/png"})

    await complete(Model(CLAUDE), prompt(user(media=(photo,))))

    assert provider.requests[-1].last.media == ["image/jpeg"]


async def test_ollama_gets_a_gif_as_png_and_is_told_of_a_pdf(provider):
    await complete(served(provider, "qwen3:8b"), prompt(user(media=(picture(4, 4, "gif"), PDF))))

    assert provider.requests[-1].last.media == ["image/png"]
    assert "'report.pdf' cannot be shown" in provider.requests[-1].text


@pytest.mark.parametrize(
    ("messages", "images"),
    [
        ([user(media=(IMAGE,))], [1]),
        ([user(media=(IMAGE,)), user("Never mind.")], [1, 0]),
        ([user(media=(IMAGE,)), user(media=(IMAGE,))], [2, 1]),
        ([user(media=(IMAGE,)), CALLED, result(CALL, media=(IMAGE,))], [2, 1, 0]),
    ],
    ids=["just attached", "earlier", "both", "a tool's"],
)
async def test_refused_attachments_give_way_unless_the_user_just_sent_them(
    canned, messages, images
):
    canned.answer(REFUSAL, 400)

    with pytest.raises(ModelError, match="Could not process image"):
        await complete(served(canned, CLAUDE), prompt(*messages))

    assert [len(list(values(sent.body, "data"))) for sent in canned.requests] == images
