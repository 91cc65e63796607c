"""What can be checked of the containers without running one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from kafka import KafkaConsumer

from harness.monitors import COMMAND
from harness.programs import program, started, unavailable
from monitor.settings import load_settings

ROOT = Path(__file__).parents[2]
KUBERNETES = ROOT / "deploy/kubernetes"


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
    assert set(services) == {"kafka", "traffic", "monitor", "prometheus", "grafana"}
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", ())} == {"127.0.0.1"}
    mounted = [volume["source"] for one in services.values() for volume in one["volumes"] if volume["type"] == "bind"]
    assert {Path(source).exists() for source in mounted} == {True}


def test_the_composed_monitor_finds_its_broker_and_listens_where_ports_are_published(services, monkeypatch):
    for name, value in services["monitor"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load_settings(ROOT / "deploy/compose/monitor.toml")
    assert {port["target"] for port in services["monitor"]["ports"]} == {settings.api.listen.port, 9464}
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


@pytest.mark.parametrize("example", ["sidecar", "workers", "curator"])
def test_a_kubernetes_example_has_settings_that_load_and_probes_on_their_port(example, tmp_path, monkeypatch):
    pod = next(yaml.safe_load_all((KUBERNETES / f"{example}.yaml").read_text()))["spec"]["template"]["spec"]
    (container,) = (one for one in pod["containers"] if one["name"] == "monitor")
    name = Path(container["args"][-1]).name
    (tmp_path / name).write_text(yaml.safe_load((KUBERNETES / "settings.yaml").read_text())["data"][name])
    for variable in [*container.get("env", ()), {"name": "HARDNESS_API__TOKEN", "value": "from the Secret"}]:
        monkeypatch.setenv(variable["name"], variable["value"])
    settings = load_settings(tmp_path / name)
    listeners = {"api": settings.api.listen, "metrics": settings.metrics.listen}
    reachable = {name: listen.port for name, listen in listeners.items() if not listen.is_loopback}
    assert {port["name"]: port["containerPort"] for port in container["ports"]} == reachable
    assert {probe["httpGet"]["port"] for key, probe in container.items() if key.endswith("Probe")} == {"metrics"}
    assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in pod["volumes"]}
    assert set(container["resources"]["limits"]) == {"cpu", "memory"}
