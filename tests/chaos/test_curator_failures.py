"""The failures strike the same processes, one after another. So look at the first that fails."""

import random

import pytest

from tests.chaos.failures import ON_THE_CURATOR
from tests.chaos.rig import running_rig

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rig(kafka_tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    with running_rig(folder, workers=2, records_per_failure=2_000, rng=random.Random(0)) as rig:
        yield rig


@pytest.mark.parametrize("failure", ON_THE_CURATOR)
@pytest.mark.long
def test_every_input_and_label_is_accounted_for_after(rig, failure):
    failure(rig)
    rig.settle()
    assert rig.ledger.outcomes().total() == rig.sent
