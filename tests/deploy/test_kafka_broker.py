import socket
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.kafka.broker import Broker, BrokerError
from monitor.settings import KafkaSettings
from monitor.transport.kafka import KafkaTransport

COMMAND = [sys.executable, "-S", "-m", "deploy.kafka.broker"]  # -S: it needs no installed package
ROOT = Path(__file__).parents[2]


def test_the_command_serves_until_it_is_stopped_and_leaves_nothing_behind(kafka_tools):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*COMMAND, "--port", str(port)], cwd=ROOT, stdout=subprocess.PIPE, text=True) as command:
        try:
            ready = command.stdout.readline()
            transport = KafkaTransport(KafkaSettings(bootstrap_servers=f"127.0.0.1:{port}"))
        finally:
            command.terminate()
    assert command.returncode == 0
    assert not transport.reachable()
    assert not Path(ready.split("Its log is ")[1].split(". Ctrl-C")[0]).parent.exists()


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BrokerError, match="in use"):
        Broker(tmp_path, port=taken.getsockname()[1]).start()


def test_missing_java_is_named(tmp_path):
    result = subprocess.run(COMMAND, cwd=ROOT, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 2
    assert "Not found: java" in result.stderr
