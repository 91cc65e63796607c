"""The failures strike the same processes, one after another. So look at the first that fails."""

import random

import pytest

from tests.chaos.failures import ON_A_CLUSTER
from tests.chaos.rig import running_rig

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rig(kafka_tools, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("chaos"), random.Random(0)
    with running_rig(folder, workers=2, records_per_failure=2_000, rng=rng, refreshing=False, brokers=3) as rig:
        yield rig


@pytest.mark.parametrize("failure", ON_A_CLUSTER)
@pytest.mark.long
def test_every_input_is_accounted_for_after(rig, failure):
    failure(rig)
    rig.settle()
    assert rig.ledger.outcomes().total() == rig.sent
