import pytest

from tests.chaos.curators import database_restarted, leader_paused, strike

pytestmark = [pytest.mark.kafka, pytest.mark.slow]


def test_three_curators_lose_nothing_when_the_leader_is_paused_and_the_database_restarts(tmp_path):
    figures, problems = strike(tmp_path, [leader_paused, database_restarted], 1_000, deadline=15, workers=1)
    assert [one for one in problems if "takeover took" not in one] == []  # which `make chaos` times
    assert (figures["takeovers"], figures["labels"] > 0) == (1, True)
