"""The Helm chart: what it renders, and what a real API server says to that."""

import json
import tomllib

import pytest
import yaml

from harness.kubernetes import Cluster, running_cluster
from harness.programs import ROOT
from harness.recordings import RULES, run_promtool
from monitor.settings import load_settings
from tests.deploy.dashboard import DASHBOARD

CHART, EXAMPLE = ROOT / "deploy/helm/hardness-monitor", ROOT / "deploy/helm/example.yaml"
RUNBOOK = "https://git.example.com/monitor/docs/runbook.md"
LOCKED_DOWN = {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
MODES = {
    "plain": {},
    "hpa": {
        "workers": {"scaling": {"by": "hpa"}, "podLabels": {"team": "risk"}, "nodeSelector": {"pool": "cpu"}},
        "curator": {
            "storage": {"className": "fast"},
            "initContainers": [{"name": "fetch", "image": "fetch", "securityContext": LOCKED_DOWN}],
            "tolerations": [{"key": "spot", "operator": "Exists"}],
        },
        "image": {"pullSecrets": ["registry"]},
        "secrets": ["kafka"],
        "volumes": [{"name": "ca", "secret": {"secretName": "kafka-ca"}}],
        "volumeMounts": [{"name": "ca", "mountPath": "/etc/kafka"}],
        "serviceAccount": {"annotations": {"example.com/role": "monitor"}},
    },
    "operators": {
        "workers": {"scaling": {"by": "keda", "prometheusUrl": "http://prometheus.monitoring.svc:9090"}},
        "curator": {"storage": {"existingClaim": "labels"}},
        "prometheus": {
            "podMonitor": True,
            "rules": True,
            "dashboard": True,
            "runbookUrl": RUNBOOK,
            "labels": {"a": "b"},
        },
        "settings": {"input": {"format": "kserve"}},
    },
    "postgres": {"curator": {"databaseSecret": "database", "replicas": 3}},
    "sidecar": {"workers": {"mode": "sidecar"}, "image": {"pullSecrets": ["registry"]}},
}


def helm(cluster, values, *command):
    arguments = [*command, "loans", CHART, "--values", EXAMPLE, "--values=-"]
    return cluster.attempt("helm", *arguments, given=json.dumps(values))


@pytest.fixture
def render(tmp_path):
    def render(values):
        result = helm(Cluster(tmp_path), values, "template")
        assert result.returncode == 0, result.stderr
        return {(one["kind"], one["metadata"]["name"]): one for one in yaml.safe_load_all(result.stdout) if one}

    return render


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("kubernetes")) as cluster:
        operator = [("monitoring.coreos.com", "v1", kind) for kind in ("PodMonitor", "PrometheusRule")]
        cluster.define(*operator, ("keda.sh", "v1alpha1", "ScaledObject"))
        yield cluster


def pods(objects):
    found = {name: one for (kind, name), one in objects.items() if kind == "Deployment"}
    if patch := objects.get(("ConfigMap", "loans-sidecar")):
        found["loans-sidecar"] = yaml.safe_load(patch["data"]["patch.yaml"])
    return {name.removeprefix("loans-"): one["spec"]["template"] for name, one in found.items()}


def container(pod):
    return pod["spec"].get("containers", pod["spec"].get("initContainers"))[0]


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_an_api_server_accepts_each_mode_and_its_pods_as_restricted(cluster, mode):
    where = f"--namespace={cluster.restricted_namespace()}"
    rendered = helm(cluster, MODES[mode], "template", where).stdout
    # Helm alone would let a misspelt field pass.
    accepted = cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "--filename=-", given=rendered)
    assert "deployment.apps/loans-curator" in accepted
    assert len(accepted.splitlines()) == rendered.count("\nkind: ")


@pytest.mark.slow
def test_the_api_server_would_refuse_a_misspelt_field_or_a_privilege(cluster):
    rendered = helm(cluster, {}, "template", f"--namespace={cluster.restricted_namespace()}").stdout
    for old, new, cause in (("preStop", "preStopp", "unknown field"), ("drop: [ALL]", "drop: []", "PodSecurity")):
        with pytest.raises(AssertionError, match=cause):
            cluster.kubectl("apply", "--dry-run=server", "--filename=-", given=rendered.replace(old, new))


@pytest.mark.slow
def test_a_release_is_upgraded_to_a_sidecar_that_patches_a_model_and_its_labels_outlive_it(cluster):
    namespace = cluster.restricted_namespace()
    where = f"--namespace={namespace}"
    for command, mode in (("install", "operators"), ("upgrade", "sidecar")):
        result = helm(cluster, MODES[mode], command, where)
        assert result.returncode == 0, result.stderr
    model = {"name": "model", "image": "model", "securityContext": LOCKED_DOWN}
    pod = {"containers": [model], "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}}
    labels = {"app": "model"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    metadata = {"name": "model", "namespace": namespace}
    cluster.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    patch = cluster.kubectl(where, "get", "configmap", "loans-sidecar", r"--output=jsonpath={.data.patch\.yaml}")
    patched = json.loads(cluster.kubectl(where, "patch", "deployment", "model", "--patch", patch, "--output=json"))
    pod = patched["spec"]["template"]["spec"]
    assert [one["name"] for one in pod["initContainers"] + pod["containers"]] == ["hardness-monitor", "model"]
    cluster.run("helm", "uninstall", "loans", where)
    left = json.loads(cluster.kubectl(where, "get", "deployments,persistentvolumeclaims", "--output=json"))["items"]
    assert [(one["metadata"]["name"], one["metadata"].get("deletionTimestamp")) for one in left] == [
        ("model", None),
        ("loans-curator", None),
    ]


@pytest.mark.parametrize("mode", ["plain", "sidecar"])
def test_each_pod_has_settings_that_load_and_listens_on_its_ports(render, mode, tmp_path, monkeypatch):
    given = {
        "state": {"max_records": 20_000_000},
        "policy": {"review_rate": 0.05, "costs": {"not fraud": 2}},
        "input": {"classes": [0, 1]},
        "reference": {"model_version": 7},
    }
    objects = render(MODES[mode] | {"settings": given})
    (path := tmp_path / "monitor.toml").write_text(objects["ConfigMap", "loans-settings"]["data"]["monitor.toml"])
    for name, pod in pods(objects).items():
        own = container(pod)
        with monkeypatch.context() as environment:
            for variable in own["env"]:
                environment.setenv(variable["name"], variable["value"])
            if {"secretRef": {"name": "loans-tokens"}} in own["envFrom"]:
                environment.setenv("HARDNESS_API__TOKEN", "from the Secret")
            settings = load_settings(path)
        assert (settings.state.max_records, settings.policy.review_rate) == (20_000_000, 0.05)
        assert (list(settings.input.classes), settings.reference.model_version) == (["0", "1"], "7")
        assert (settings.sidecar, settings.api.token is None) == (name == "sidecar",) * 2
        reachable = {listen.port for listen in (settings.api.listen, settings.metrics.listen) if not listen.is_loopback}
        assert {port["containerPort"] for port in own["ports"]} == reachable
        assert own["livenessProbe"]["httpGet"]["port"] == settings.metrics.listen.port
        assert pod["spec"].get("automountServiceAccountToken") is (None if name == "sidecar" else False)


def test_a_model_never_waits_for_its_sidecar_which_has_the_token_only_for_cases(render):
    own = container(pods(render(MODES["sidecar"] | {"settings": {"cases": {"deadline_seconds": 60}}}))["sidecar"])
    assert ([key for key in own if key.endswith("Probe")], own["restartPolicy"]) == (["livenessProbe"], "Always")
    assert own["envFrom"] == [{"secretRef": {"name": "loans-tokens"}}]


def test_an_update_keeps_workers_in_service_and_replaces_even_an_unready_curator(render):
    before, after = render({}), render({"settings": {"input": {"format": "kserve"}}})
    assert all(pod["metadata"] != pods(after)[name]["metadata"] for name, pod in pods(before).items())
    workers, curator = (after["Deployment", f"loans-{role}"]["spec"] for role in ("workers", "curator"))
    assert (workers["strategy"]["rollingUpdate"]["maxUnavailable"], curator["strategy"]) == (0, {"type": "Recreate"})
    assert container(workers["template"])["lifecycle"]["preStop"]["exec"]["command"][0] == "sleep"
    # Neither events nor the site may hang on Kafka and a snapshot, as /readyz does.
    assert all("tcpSocket" in container(pod)["readinessProbe"] for pod in pods(after).values())
    assert container(pods(before)["workers"])["readinessProbe"]["httpGet"]["path"] == "/readyz"


def test_the_operators_get_the_shipped_rules_and_dashboard_and_scale_on_this_monitors_lag(render, tmp_path):
    objects = render(MODES["operators"])
    texts = [path.read_text().replace("{{ $externalURL }}/user/runbook.md", RUNBOOK) for path in RULES]
    groups = objects["PrometheusRule", "loans-rules"]["spec"]["groups"]
    assert groups == [group for text in texts for group in yaml.safe_load(text)["groups"]]
    assert groups[1]["rules"][0]["annotations"]["runbook_url"] == f"{RUNBOOK}#hardnessnoworker"
    assert objects["ConfigMap", "loans-dashboard"]["data"][DASHBOARD.name] == DASHBOARD.read_text()
    scrape = objects["PodMonitor", "loans-monitor"]["spec"]
    (endpoint,) = scrape["podMetricsEndpoints"]
    assert endpoint["honorLabels"]
    for pod in [*pods(objects).values(), pods(render(MODES["sidecar"]))["sidecar"]]:
        assert scrape["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert {"name": endpoint["port"], "containerPort": 9464} in container(pod)["ports"]
    assert "replicas" not in objects["Deployment", "loans-workers"]["spec"]  # or each upgrade would undo the scaling
    query = objects["ScaledObject", "loans-workers"]["spec"]["triggers"][0]["metadata"]["query"]
    series = [
        {"series": f'hardness_consumer_lag_records{{monitor="{name}", instance="{lag}"}}', "values": str(lag)}
        for name, lag in (("loans", 300), ("loans", 40), ("cards", 5))
    ]
    check = {"expr": query, "eval_time": "0m", "exp_samples": [{"labels": "{}", "value": 340}]}
    run_promtool(tmp_path, {"interval": "1m", "input_series": series, "promql_expr_test": [check]})


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"worker": {"replicas": 3}}, "worker"),
        ({"workers": {"replicas": 0}}, "replicas"),
        ({"workers": {"replicas": 9, "scaling": {"by": "hpa"}}}, "maxReplicas"),
        ({"workers": {"scaling": {"by": "keda"}}}, "prometheusUrl"),
        ({"workers": {"mode": "sidecar", "scaling": {"by": "hpa"}}}, "scaling"),
        ({"prometheus": {"rules": True}}, "runbookUrl"),
        ({"tokenSecret": ""}, "tokenSecret"),
        ({"settings": {"history": {"keep_days": 30}}}, "url"),
        ({"settings": {"kafka": {"sasl_password": "hunter2"}}}, "sasl_password"),
        ({"settings": {"api": {"tokens": {"lead": "hunter2"}}}}, "tokens"),
        ({"settings": {"snapshots": {"storage_options": {"secret": "hunter2"}}}}, "secret"),
    ],
)
def test_values_that_cannot_work_or_hold_a_secret_are_refused_by_name(tmp_path, values, named):
    result = helm(Cluster(tmp_path), values, "template")
    assert result.returncode
    assert named in result.stderr.partition("Error:")[2]
    assert "hunter2" not in result.stderr


def test_the_chart_has_the_version_of_the_release():
    chart, project = yaml.safe_load((CHART / "Chart.yaml").read_text()), (ROOT / "pyproject.toml").read_text()
    assert chart["version"] == chart["appVersion"] == tomllib.loads(project)["project"]["version"]


def test_several_curators_need_postgresql_whose_url_only_they_get(render, tmp_path):
    objects = render(MODES["postgres"])
    secrets = {
        name: [one["secretRef"]["name"] for one in container(pod)["envFrom"]] for name, pod in pods(objects).items()
    }
    assert ("database" in secrets["curator"], "database" in secrets["workers"]) == (True, False)
    assert objects["Deployment", "loans-curator"]["spec"]["replicas"] == 3
    assert "PersistentVolumeClaim" not in {kind for kind, _ in objects}
    assert "need PostgreSQL" in helm(Cluster(tmp_path), {"curator": {"replicas": 2}}, "template").stderr
    assert helm(Cluster(tmp_path), {"settings": {"state": {"url": "postgresql://a:b@c/d"}}}, "template").returncode
