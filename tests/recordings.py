"""Pages scraped from a real monitor, replayed to Prometheus's own rule engine at one page a minute."""

import subprocess
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.programs import program

RULES = [Path(__file__).parents[1] / "deploy/prometheus" / name for name in ("recording.yml", "alerts.yml")]


class Recording:
    def __init__(self, folder):
        self._path, self._pages, self._checks = folder / "recording.yml", [], []

    def add(self, page):
        """Times are left out, since the replay's clock starts at 0."""
        samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
        self._pages.append(
            {
                sample.name
                + "{"
                + ",".join(f'{name}="{value}"' for name, value in sample.labels.items())
                + "}": sample.value
                for sample in samples
                if sample.name.startswith("hardness_") and not sample.name.endswith(("_timestamp_seconds", "_bucket"))
            }
        )

    def expect(self, query, holds=True):
        """That the query has a result at the latest page, or has none."""
        samples = [{"labels": "{}", "value": 1}] * holds
        self._checks.append(
            {"expr": f"group({query})", "eval_time": f"{len(self._pages) - 1}m", "exp_samples": samples}
        )

    def expect_alert(self, name, firing=True):
        self.expect(f'ALERTS{{alertname=~"Hardness{name}", alertstate="firing"}}', firing)

    def verify(self):
        series = [
            {"series": name, "values": " ".join(str(page.get(name, "stale")) for page in self._pages)}
            for name in {name for page in self._pages for name in page}
        ]
        test = {"interval": "1m", "input_series": series, "promql_expr_test": self._checks}
        self._path.write_text(yaml.safe_dump({"rule_files": list(map(str, RULES)), "tests": [test]}))
        result = subprocess.run([program("promtool"), "test", "rules", self._path], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
