from playwright.async_api import expect

from handloom import File, Graph, Wait, node


@node
def pack(ctx):
    ctx.progress("Half packed.")
    return File("label.html", "<b>To: Alice</b>")


async def test_shows_progress_and_a_wait_and_saves_a_file(console, run, client):
    team = Graph("order", [pack, Wait("delivered")]).edge(pack, "delivered")
    await run(team, thread_id="parcel")
    await console.evaluate("location.hash = '#/threads/parcel'")
    notes = console.locator(".items .note")
    await expect(notes).to_contain_text(["Half packed.", "waits for the signal delivered"])

    async with console.expect_download() as saving:
        await console.get_by_role("button", name="Save label.html").click()
    saved = await saving.value
    assert saved.suggested_filename == "label.html"
    assert (await saved.path()).read_text() == "<b>To: Alice</b>"

    await client.signal("parcel", "delivered")
    await expect(notes.last).to_contain_text("The signal delivered came")
