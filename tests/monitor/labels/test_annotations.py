"""Several annotations of one Label Studio task."""

from contextlib import closing
from datetime import UTC, datetime

from harness.monitors import sql
from harness.reviews import Room, review
from monitor.labels import records
from monitor.messages.record import RecordKey
from monitor.web.label_studio.client import Annotation, Result, StudioTask
from monitor.web.label_studio.layout import take_in


def test_each_is_a_reading_and_deleting_the_latest_leaves_the_other(tmp_path):
    with closing(Room(tmp_path, review={"second_opinion_rate": 0})) as room:
        room.arrive(review("a"))

        def annotation(number, label):
            room.now += 10
            result = Result(from_name="label", value={"choices": [label]})
            return Annotation(number, datetime.fromtimestamp(room.now, UTC), result=[result])

        def follow(*annotations):
            room.now += 10
            task = StudioTask(1, datetime.fromtimestamp(room.now, UTC), {}, list(annotations))
            with room.database.write() as db:
                take_in(room.desk, db, records.find(db, RecordKey("a")), task, {1: "reviewer-1", 2: "reviewer-2"})

        first, second = annotation(1, "yes"), annotation(2, "no")
        follow(first, second)
        room.read_back()
        readings = sql(room.database, "SELECT reviewer, label FROM label_log ORDER BY reviewer")
        assert readings == [("reviewer-1", "yes"), ("reviewer-2", "no")]
        follow(first)
        assert room.labels() == {"a": "yes"}
