"""etcd, kube-apiserver and the controllers that make pods, all on loopback."""

import json
import secrets
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack
from itertools import count

import trustme

from tests.harness.servers import free_port, until
from tests.packaging.installing import ROOT

CHART = ROOT / "deploy/chart"
_CONTROLLERS = "deployment,replicaset,job,serviceaccount,garbagecollector,disruption"


class ControlPlane(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._port, self._token = folder, free_port(), secrets.token_hex()
        self._url, self._config = f"https://127.0.0.1:{self._port}", folder / "config"
        self._namespaces = count()
        self._processes = {}

    def __enter__(self):
        try:
            self._write_credentials()
            self._start_all()
        except BaseException:
            self.close()
            raise
        return self

    def api(self, path, method="GET", body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        request = urllib.request.Request(
            self._url + path, body and json.dumps(body).encode(), headers, method=method
        )
        with urllib.request.urlopen(request, context=self._trust, timeout=60) as response:
            return response.read() if path == "/readyz" else json.load(response)

    def new_namespace(self):
        """In which Pod Security refuses whatever is not `restricted`."""
        name = f"space-{next(self._namespaces)}"
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.api("/api/v1/namespaces", "POST", {"metadata": {"name": name, "labels": labels}})
        until(lambda: self.items(name, "serviceaccounts"), "the namespace's service account", 120)
        return name

    def items(self, namespace, kind, group="api/v1"):
        found = self.api(f"/{group}/namespaces/{namespace}/{kind}")["items"]
        return {item["metadata"]["name"]: item for item in found}

    def run(self, program, namespace, *arguments, input=None):
        """helm or kubectl."""
        command = [program, "--kubeconfig", self._config, "--namespace", namespace, *arguments]
        if program == "kubectl":
            command += ["--cache-dir", self._folder / "cache"]
        return subprocess.run(command, input=input, capture_output=True, text=True, timeout=600)

    def deploy(self, namespace, values, *flags):
        """Install the chart as the release `flows`, or upgrade it."""
        arguments = ["upgrade", "--install", "flows", CHART, "--values", "-", *flags]
        return self.run("helm", namespace, *arguments, input=json.dumps(values))

    def _write_credentials(self):
        folder, authority = self._folder, trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        self._trust = ssl.create_default_context(cafile=folder / "ca.pem")
        (folder / "tokens").write_text(f"{self._token},test,test,system:masters\n")
        cluster = {"server": self._url, "certificate-authority": str(folder / "ca.pem")}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self._config.write_text(json.dumps(config))
        self._config.chmod(0o600)

    def _start_all(self):
        folder, pem = self._folder, self._folder / "server.pem"
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        self._start(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self._port,
            endpoint_reconciler_type="none",
            tls_cert_file=pem,
            tls_private_key_file=pem,
            token_auth_file=folder / "tokens",
            authorization_mode="RBAC",
            service_account_issuer=self._url,
            service_account_key_file=pem,
            service_account_signing_key_file=pem,
            service_cluster_ip_range="10.96.0.0/24",
        )
        until(self._answers, "kube-apiserver", 180)
        self._start(
            "kube-controller-manager",
            kubeconfig=self._config,
            controllers=_CONTROLLERS,
            secure_port=0,
            leader_elect="false",
        )

    def _start(self, program, **flags):
        command = [program, *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())]
        with (self._folder / f"{program}.log").open("w") as log:
            process = self._processes[program] = subprocess.Popen(command, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)

    def _answers(self):
        for program, process in self._processes.items():
            if process.poll() is not None:
                raise RuntimeError((self._folder / f"{program}.log").read_text())
        try:
            # It answers other calls sooner, but the controllers give up on a server that is not ready.
            return self.api("/readyz")
        except OSError:
            return None
