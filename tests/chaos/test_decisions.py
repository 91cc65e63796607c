import pytest

from tests.chaos.decisions import struck

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_every_record_gets_one_decision_through_kills_and_a_lost_broker(kafka_tools, tmp_path):
    with struck(tmp_path, 7_500, 1, deadline=20) as (rig, in_time):
        assert rig.ledger.problems_with_decisions(in_time) == []
        assert {copies[0]["decided_by"] for copies in rig.ledger.final.values()} == {"model", "reviewer", "fallback"}
