"""Pairs whose halves lie in any partition, of two topics or of one."""

import json
import random

import pytest

from harness.pairs import oip, request, response
from monitor.transport.base import Partition


def logs_of(rng, responses, count, lost=()):
    """A pair a second, each half in a random one of three partitions, with responses up to four seconds late."""
    sent = [(n, request(f"r{n}", seconds=n)) for n in range(count)]
    late = {n: n + rng.randint(0, 4) for n in range(count) if n not in lost}
    sent += [(at, response(f"r{n}", topic=responses, seconds=at)) for n, at in late.items()]
    logs = {Partition(topic, number): [] for topic in ("in", responses) for number in range(3)}
    for _, message in sorted(sent, key=lambda timed: timed[0]):
        log = logs[key := Partition(message.topic, rng.randrange(3))]
        log.append(message._replace(partition=key.partition, offset=len(log)))
    return logs


def reading(reader, logs, rng, most):
    """A backlog, a random partition at a time. Yields what each poll gives."""
    read = dict.fromkeys(logs, 0)
    while unread := [key for key in logs if read[key] < len(logs[key])]:
        open_ones = [key for key in unread if key not in reader.partitions_to_pause()]
        assert open_ones
        key = rng.choice(open_ones)
        batch = logs[key][read[key] : read[key] + rng.randint(1, most)]
        read[key] += len(batch)
        yield reader.decode(batch, {key: len(logs[key]) - read[key] for key in logs})


@pytest.mark.parametrize("responses", ["out", "in"])
@pytest.mark.parametrize("seed", range(10))
def test_every_pair_joins_and_no_commit_splits_one(seed, responses):
    rng, judged = random.Random(seed), set()
    reader, logs = oip((3, 3), responses), logs_of(rng, responses, 120)
    for decoded in reading(reader, logs, rng, 8):
        assert decoded.needs_all_partitions
        assert not decoded.unreadable
        judged |= {record.id for record in decoded.records}
        committed = reader.finished_offsets()
        passed = [json.loads(message.value)["id"] for key in logs for message in logs[key][: committed.get(key, 0)]]
        assert len(passed) == 2 * len(set(passed))
        assert set(passed) <= judged
    assert len(judged) == 120
    assert committed == {key: len(log) for key, log in logs.items()}


@pytest.mark.parametrize("responses", ["out", "in"])
@pytest.mark.parametrize("seed", range(5))
def test_a_backlog_far_over_the_buffer_gives_up_only_what_was_never_answered(seed, responses):
    rng = random.Random(seed)
    reader = oip((3, 3), responses, join_buffer_bytes=150_000)
    polls = list(reading(reader, logs_of(rng, responses, 900, lost={5, 400}), rng, 60))
    assert sorted(letter.id for decoded in polls for letter in decoded.unreadable) == ["r400", "r5"]
    assert sum(len(decoded.records) for decoded in polls) == 898


def test_nothing_expires_while_another_worker_holds_partitions():
    reader, own = oip((2, 2), join_buffer_bytes=1), {Partition("in", 0): 0, Partition("out", 0): 0}
    assert not reader.decode([request("a"), response("b", seconds=60)], own).unreadable
    assert reader.finished_offsets() == own


def test_keyed_pairs_leave_the_partitions_shared_until_two_partitioners_disagree():
    reader = oip()
    assert not reader.decode([request("a", key=b"a"), response("a", key=b"a")]).needs_all_partitions
    decoded = reader.decode([request("b", 1, key=b"b"), response("b", key=b"b", partition=1)])
    assert (len(decoded.records), decoded.needs_all_partitions) == (1, True)
    assert not oip((1, 1)).decode([request("a")]).needs_all_partitions


def test_one_topic_whose_requests_are_never_answered_stays_bounded_and_keeps_moving():
    reader = oip((1, 1), "in", join_buffer_bytes=20_000)
    assert len(reader.decode([request(f"a{n}", n) for n in range(100)]).unreadable) > 80
    assert reader.partitions_to_pause() == set()
