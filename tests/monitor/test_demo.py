import re
import subprocess
from itertools import islice

import numpy as np
import pytest

from harness.monitors import COMMAND
from monitor.formats import to_record
from monitor.messages.batching import batch_of_records
from monitor.service.demo.scenario import PICTURE, Scenario
from reference.core import Options, chunks
from reference.offline import fit_table, read_table
from reference.serving import Arrivals, Stream


@pytest.mark.slow
def test_the_demo_ends_by_itself_and_shows_fewer_errors_among_accepted(kafka_broker, tmp_path):
    broker = ["--bootstrap-servers", kafka_broker.bootstrap_servers]  # CI runs the in-memory demo from the wheel
    shown = subprocess.run([COMMAND, "demo", *broker], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    reviewed, overall, accepted, by_confidence = map(float, re.findall(r"([\d.]+)%", shown)[:4])
    assert 7 < reviewed < 13
    assert accepted < by_confidence < overall
    assert shown.count('"decision": "review"') == 3
    assert re.search(r"names +ink_row2_col2: zero in (2\d|3\d)% of records.*\n +Since +\d\d:", shown)
    estimated, true = map(float, re.findall(r"([\d.]+) points", shown))
    assert 0.5 < estimated / true < 2
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_untouched_demo_raises_no_incident(tmp_path):
    scenario, stream, found = Scenario.train(), Stream(), []
    scenario.write_reference(tmp_path / "reference.csv")
    snapshot, stream.recognise = (
        fit_table(read_table(tmp_path / "reference.csv"), Options(ignore=[PICTURE]))[0],
        found.append,
    )
    documents = [*(record for record, _ in scenario.traffic), *islice(scenario.blends(seed=0), 6_000)]
    batch = batch_of_records([to_record(one, "") for one in documents], snapshot.manifest.inputs)
    for part in chunks(len(batch), 500):
        stream.judge(snapshot, batch[part], batch.valid[part], Arrivals(np.zeros(len(batch))[part]))
    assert [change.describe() for change in found if change.is_incident] == []
