"""A Kubernetes API server with its etcd, on loopback. No controller or kubelet runs, so no pod ever starts."""

import contextlib
import json
import os
import secrets
import subprocess
import time

from deploy.kafka.broker import free_ports
from harness.polling import until
from harness.programs import program
from harness.servers import running


class Cluster:
    """Its commands read no configuration of the user's, so they reach no other cluster."""

    def __init__(self, folder):
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def attempt(self, name, *arguments, given=None):
        command = [program(name), *map(str, arguments)]
        return subprocess.run(command, input=given, env=self._environment, capture_output=True, text=True)

    def run(self, name, *arguments, given=None):
        result = self.attempt(name, *arguments, given=given)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def kubectl(self, *arguments, given=None):
        """A warning, such as that of Pod Security, fails it."""
        return self.run("kubectl", "--warnings-as-errors", *arguments, given=given)

    def create(self, *objects):
        self.kubectl("create", "--filename=-", given=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def restricted_namespace(self):
        name, modes = f"test-{secrets.token_hex(4)}", ("enforce", "warn")
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in modes}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        return name

    def define(self, *kinds):
        """Kinds of other projects, as (group, version, kind). They take any fields."""
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        definitions = [
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{kind.lower()}s.{group}"},
                "spec": {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                    "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
                },
            }
            for group, version, kind in kinds
        ]
        self.create(*definitions)
        names = ",".join(one["metadata"]["name"] for one in definitions)
        until(lambda: self.attempt("kubectl", "get", names).returncode == 0)


@contextlib.contextmanager
def running_cluster(folder):
    (port, store, peers), token, cluster = free_ports(3), secrets.token_hex(16), Cluster(folder)
    store, peers = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peers}"
    etcd = [program("etcd"), "--unsafe-no-fsync", f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"]
    etcd += [f"--initial-cluster=default={peers}"]
    cluster.run("openssl", "genrsa", "-out", folder / "accounts.key", 2048)
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    flags = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "cert-dir": "certificates",
        "token-auth-file": "tokens.csv",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
    }
    address = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "certificates/apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": address}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    command = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in flags.items())]
    with running(etcd, folder, "etcd.log"), running(command, folder, "api.log") as server:

        def is_ready():
            time.sleep(0.5)
            assert server.poll() is None, (folder / "api.log").read_text()
            return cluster.attempt("kubectl", "get", "--raw=/readyz").returncode == 0

        until(is_ready, 180)
        yield cluster
