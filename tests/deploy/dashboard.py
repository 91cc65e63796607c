"""The shipped dashboard's panels and queries, those in folded rows too."""

import json

from harness.programs import ROOT

DASHBOARD = ROOT / "deploy/grafana/dashboards/hardness-monitor.json"
WHY = "Why"  # the query of a panel that has a result only while the others have none


def panels():
    found = json.loads(DASHBOARD.read_text())["panels"]
    return [panel for top in found for panel in (top["panels"] if top["type"] == "row" else [top])]


def queries():
    return [target["expr"] for panel in panels() for target in panel["targets"] if target["refId"] != WHY]
