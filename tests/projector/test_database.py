import random
import re
from contextlib import closing

from handloom.core.views.summary import ThreadRecord
from handloom.projector.database import Database
from handloom.projector.reader import Mark


def test_a_scrub_removes_the_copies_that_moved_rows_leave_even_after_a_restart(tmp_path):
    path, rng = tmp_path / "t.db", random.Random(9)

    def erased_markers():
        found = re.findall(rb"MARK(\d+)!", b"".join(f.read_bytes() for f in tmp_path.iterdir()))
        return {number for number in map(int, found) if number % 2}

    with closing(Database(path)) as database:
        for _ in range(12):
            changes = []
            for number in rng.sample(range(1, 400), 200):
                changes.append(change := database.change(f"t{number}"))
                title = f"MARK{number}!" * rng.randint(1, 90)
                change.record = ThreadRecord(f"t{number}", number, position=1, title=title)
            database.save(changes, Mark())
        changes = [database.change(f"t{number}") for number in range(1, 400, 2)]
        for number, change in enumerate(changes, 1000):
            change.restart(ThreadRecord(change.record.thread_id, number, erased=True))
        database.save(changes, Mark())
        # How many `secure_delete` misses depends on the SQLite: two, with 3.40.
        assert len(erased_markers()) < 10

    with closing(Database(path)) as database:
        assert database.unscrubbed
        database.scrub()
        assert erased_markers() == set()
        database.check()
    with closing(Database(path)) as database:
        assert not database.unscrubbed
