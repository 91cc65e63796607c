import re
import subprocess

from tests.monitors import COMMAND


def test_the_demo_ends_by_itself_and_shows_fewer_errors_among_accepted(kafka_broker, tmp_path):
    broker = ["--bootstrap-servers", kafka_broker.bootstrap_servers]  # CI runs the in-memory demo from the wheel
    shown = subprocess.run([COMMAND, "demo", *broker], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    reviewed, overall, accepted, by_confidence = map(float, re.findall(r"([\d.]+)%", shown)[:4])
    assert 7 < reviewed < 13
    assert accepted < by_confidence < overall
    assert shown.count('"decision": "review"') == 3
    assert re.search(r"names +region-centroid-row: zero in (2\d|3\d)% of records.*\n +Since +\d\d:", shown)
    estimated, true = map(float, re.findall(r"([\d.]+) points", shown))
    assert 0.5 < estimated / true < 2
    assert not list(tmp_path.iterdir())
