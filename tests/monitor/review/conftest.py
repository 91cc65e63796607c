import pytest

from harness.browsers import browser, screen  # noqa: F401
from harness.monitors import InMemory
from harness.reviews import Room, Seat


@pytest.fixture
def room_with(tmp_path, request, state):
    def opened(**overrides):
        overrides["state"] = state | overrides.get("state", {})
        room = Room(tmp_path, **{"review": {"second_opinion_rate": 0}} | overrides)
        request.addfinalizer(room.close)
        return room

    return opened


@pytest.fixture
def room(room_with):
    return room_with()


@pytest.fixture
def run(tmp_path, loans_snapshot):
    with InMemory(tmp_path, loans_snapshot).running("curator") as run:
        run.seat = Seat(run.service.api_address)
        yield run
