import runpy
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

EXAMPLE = Path(__file__).parents[2] / "docs/examples/order.py"


def test_an_order_is_paid_delivered_or_chased_and_summed_up(harness):
    example = runpy.run_path(EXAMPLE)
    shop = harness(example["team"], schedules=[example["nightly"]])
    client = shop.client

    def last_summary():
        [schedule] = client.schedules()
        assert schedule.last.time.astimezone(ZoneInfo("Europe/Paris")).hour in (2, 3)
        return client.result(schedule.last.thread_id).output

    lamp = shop.run({"item": "lampe", "language": "French"}, user="alice")
    assert (lamp.status, lamp.files[0].content) == ("waiting", b"Paid: lampe\n")
    client.signal(lamp.thread_id, "delivered")
    assert client.result(lamp.thread_id).output == "Profitez de votre lampe !"

    table = shop.run({"item": "table"}, user="alice").thread_id
    chair = shop.run({"item": "chair"}, user="bob").thread_id
    assert client.schedules()[0].last is None
    shop.advance(client.schedules()[0].next - shop.now)
    assert last_summary() == {"lampe": 1, "table": 1, "chair": 1}
    assert client.result(table).status == "waiting"

    shop.advance(timedelta(days=3))
    assert client.result(table).output == "Nous cherchons votre table, en retard."
    assert client.result(chair).output == "Your chair is late. We are looking for it."
    assert (last_summary(), len(example["payments"])) == ({}, 3)
