"""What can be checked of the containers without running one."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kafka import KafkaConsumer

from harness.monitors import COMMAND
from harness.programs import program, started, unavailable
from monitor.settings import load_settings
from tests.deploy.dashboard import DASHBOARD

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def compose():
    command = ["docker-compose"] if shutil.which("docker-compose") else [program("docker"), "compose"]
    if subprocess.run([*command, "version"], capture_output=True).returncode:
        unavailable("neither docker-compose nor docker compose is on PATH")

    def config(token):
        environment = os.environ | {"HARDNESS_API__TOKEN": token}
        arguments = [*command, "config", "--format", "json"]
        return subprocess.run(arguments, cwd=ROOT, env=environment, capture_output=True, text=True)

    return config


@pytest.fixture(scope="module")
def services(compose):
    result = compose("sesame")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def test_compose_does_not_start_without_a_token(compose):
    result = compose("")
    assert result.returncode
    assert "HARDNESS_API__TOKEN" in result.stderr


def test_compose_publishes_only_on_loopback_and_mounts_files_that_exist(services):
    assert set(services) == {"kafka", "postgres", "traffic", "monitor", "prometheus", "alertmanager", "grafana"}
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", ())} == {"127.0.0.1"}
    mounted = [volume["source"] for one in services.values() for volume in one["volumes"] if volume["type"] == "bind"]
    assert {Path(source).exists() for source in mounted} == {True}


def test_the_composed_monitor_finds_its_broker_and_listens_where_ports_are_published(services, monkeypatch):
    for name, value in services["monitor"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load_settings(ROOT / "deploy/compose/monitor.toml")
    assert {port["target"] for port in services["monitor"]["ports"]} == {settings.api.listen.port, 9464}
    server = services["postgres"]["environment"]
    assert settings.state.url.get_secret_value() == "postgresql://{0}@postgres/{0}".format(server["POSTGRES_USER"])
    assert services["monitor"]["environment"]["PGPASSWORD"] == server["POSTGRES_PASSWORD"]
    assert str(settings.metrics.listen) == "0.0.0.0:9464"
    assert "INSIDE://kafka:19092" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert "kafka:19092" in str(settings.kafka.bootstrap_servers)
    assert str(settings.reference.path) in services["traffic"]["healthcheck"]["test"]


def test_the_composed_traffic_writes_a_reference_and_keeps_sending(kafka_broker, tmp_path):
    topic, reference = kafka_broker.create_topic(), tmp_path / "reference.csv"
    environment = {
        "HARDNESS_KAFKA__BOOTSTRAP_SERVERS": kafka_broker.bootstrap_servers,
        "HARDNESS_TOPICS__INPUT": topic,
        "HARDNESS_REFERENCE__PATH": str(reference),
        "HARDNESS_API__TOKEN": "demo",
    }
    command = [sys.executable, "-m", "monitor.service.demo.traffic", ROOT / "deploy/compose/monitor.toml"]
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 120_000}
    with started(command, tmp_path / "traffic.log", **environment):
        with KafkaConsumer(topic, bootstrap_servers=kafka_broker.bootstrap_servers, **options) as consumer:
            blend = next(json.loads(message.value) for message in consumer if message.key.startswith(b"blend"))
    assert set(blend["features"]) < set(reference.read_text().splitlines()[0].split(","))


def test_the_entrypoint_puts_the_compiled_loops_where_numba_can_write(tmp_path):
    (tmp_path / "numba-cache/loops").mkdir(parents=True)
    environment = {"NUMBA_CACHE_DIR": f"{tmp_path}/tmp/cache", "PATH": f"{COMMAND.parent}:{os.defpath}"}
    command = ["sh", shutil.copy(ROOT / "deploy/entrypoint.sh", tmp_path), "run", "--help"]
    assert "--role" in subprocess.check_output(command, env=environment, text=True)
    assert (tmp_path / "tmp/cache/loops").is_dir()


def test_the_composed_alertmanager_is_told_and_gets_its_secrets_and_its_links_lead_to_published_ports(services):
    paths = [*(ROOT / "deploy/alertmanager").iterdir(), ROOT / "deploy/prometheus/prometheus.yml"]
    shipped = {path.name: path.read_text() for path in paths}
    published = {name: {port["published"] for port in one.get("ports", ())} for name, one in services.items()}
    script = services["alertmanager"]["entrypoint"][-1]
    assert f'"alertmanager:{min(published["alertmanager"])}"' in shipped["prometheus.yml"]
    assert re.findall(r"api_url_file: (\S+)", shipped["alertmanager.yml"]) == re.findall(r"> (\S+)", script)
    links = dict(re.findall(r'define "hardness.(\w+)" }}http://localhost:(\d+)/', shipped["links.tmpl"]))
    assert (links["status"] in published["monitor"], links["dashboard"] in published["grafana"]) == (True, True)
    assert f"/d/{json.loads(DASHBOARD.read_text())['uid']}?" in shipped["links.tmpl"]
    mounts = {one["source"]: one["target"] for one in services["prometheus"]["volumes"]}
    assert f"--web.user-assets={mounts[str(ROOT / 'docs')]}" in services["prometheus"]["command"]
