"""Pages scraped from a real monitor, replayed to Prometheus's own rule engine at one page a minute."""

import subprocess
from pathlib import Path

import yaml

from harness.programs import program

RULES = [Path(__file__).parents[1] / "deploy/prometheus" / name for name in ("recording.yml", "alerts.yml")]


def run_promtool(folder, test, **settings):
    # Left to itself, promtool takes the groups in any order, and an alert may miss the recorded series of its step.
    settings["group_eval_order"] = [
        group["name"] for path in RULES for group in yaml.safe_load(path.read_text())["groups"]
    ]
    (folder / "test.yml").write_text(yaml.safe_dump({"rule_files": list(map(str, RULES)), "tests": [test]} | settings))
    result = subprocess.run([program("promtool"), "test", "rules", folder / "test.yml"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


class Recording:
    def __init__(self, folder, minutes=1):
        self._folder, self._minutes, self._pages, self._checks = folder, minutes, [], []

    def add(self, *pages):
        """One for each process. Times are left out, since the replay's clock starts at 0."""
        samples = (
            (line.rpartition(" ")[::2], at)
            for at, page in enumerate(pages)
            for line in page.splitlines()
            if line.startswith("hardness_") and not line.partition("{")[0].endswith(("_timestamp_seconds", "_bucket"))
        )
        self._pages.append({f'{series[:-1]},instance="{at}"}}': float(value) for (series, value), at in samples})

    def expect(self, query, holds=True):
        """That the query has a result at the latest page, or has none."""
        samples = [{"labels": "{}", "value": 1}] * holds
        self._checks.append(
            {
                "expr": f"group({query})",
                "eval_time": f"{(len(self._pages) - 1) * self._minutes}m",
                "exp_samples": samples,
            }
        )

    def expect_alert(self, name, firing=True):
        self.expect(f'ALERTS{{alertname=~"Hardness{name}", alertstate="firing"}}', firing)

    def verify(self):
        series = [
            {"series": name, "values": " ".join(str(page.get(name, "stale")) for page in self._pages)}
            for name in {name for page in self._pages for name in page}
        ]
        test = {"interval": f"{self._minutes}m", "input_series": series, "promql_expr_test": self._checks}
        run_promtool(self._folder, test, evaluation_interval=f"{self._minutes}m")
