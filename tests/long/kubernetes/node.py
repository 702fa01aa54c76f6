"""What a node would do for one namespace: run its pods, probe them, stop them, and balance its Services.

It confines nothing: users, mounts, resources and network policies are not applied.
"""

import asyncio
import base64
import http.client
import ssl
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime

from tests.long.kubernetes.containers import Container, new_address
from tests.rollouts.balancer import Balancer


def get(address, port, path, scheme="HTTP", headers=None):
    """The status and the body. As in a probe, no certificate is checked."""
    if scheme == "HTTPS":
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(address, port, timeout=30, context=trusting)
    else:
        connection = http.client.HTTPConnection(address, port, timeout=30)
    try:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionRefusedError:
        return None, ""
    finally:
        connection.close()


class Pod:
    def __init__(self, manifest, container):
        self.manifest, self.container = manifest, container
        self.labels, [self.spec] = manifest["metadata"]["labels"], manifest["spec"]["containers"]
        self.component = self.labels["app.kubernetes.io/component"]
        self.ports = {port["name"]: port["containerPort"] for port in self.spec.get("ports", ())}
        self.ready, self.kill_at, self.exit_code = False, None, None

    def passes(self, probe):
        check = self.spec[probe]["httpGet"]
        return (
            get(self.container.address, self.ports[check["port"]], check["path"], check["scheme"])[0] == 200
        )


class Node(AsyncExitStack):
    def __init__(self, plane, namespace, image, folder, services):
        """`services` are the names that Services will have."""
        super().__init__()
        self._plane, self._namespace, self._image, self._folder = plane, namespace, image, folder
        self.addresses = {name: new_address() for name in services}
        self.pods = {}
        """All that it ever ran."""
        self._balancers = {}

    async def run(self):
        try:
            while True:
                for name, manifest in (await self._items("pods")).items():
                    await asyncio.to_thread(self._tend, name, manifest)
                await self._balance()
                await asyncio.sleep(0.2)
        finally:
            for pod in self.pods.values():
                pod.container.kill()

    def logs(self):
        return "\n".join(f"{name}:\n{pod.container.log()[-1500:]}" for name, pod in self.pods.items())

    async def _items(self, kind):
        return await asyncio.to_thread(self._plane.items, self._namespace, kind)

    async def _balance(self):
        for name, service in (await self._items("services")).items():
            selector = service["spec"]["selector"].items()
            pods = [pod for pod in self.pods.values() if pod.ready and selector <= pod.labels.items()]
            for port in service["spec"]["ports"]:
                if (at := (self.addresses[name], port["port"])) not in self._balancers:
                    self._balancers[at] = await self.enter_async_context(Balancer(*at))
                self._balancers[at].replicas = [
                    (p.container.address, p.ports[port["targetPort"]]) for p in pods
                ]

    def _tend(self, name, manifest):
        path = f"/api/v1/namespaces/{self._namespace}/pods/{name}"
        if name not in self.pods:
            binding = {"metadata": {"name": name}, "target": {"name": "loopback"}}
            self._plane.api(f"{path}/binding", "POST", binding)
            self.pods[name] = Pod(manifest, self._start(name, manifest["spec"]))
        pod, deleted = self.pods[name], "deletionTimestamp" in manifest["metadata"]
        if pod.exit_code is not None:
            return
        if (code := pod.container.process.poll()) is not None:
            pod.ready, pod.exit_code = False, code
            self._report(path, pod, "Failed" if code else "Succeeded")
            if deleted:
                self._plane.api(f"{path}?gracePeriodSeconds=0", "DELETE")
            elif manifest["spec"]["restartPolicy"] != "Never":
                raise RuntimeError(f"{name} exited with {code}:\n{pod.container.log()}")
        elif deleted and pod.kill_at is None:
            # As in a cluster, the signal comes first, and the Service learns of it later.
            pod.container.process.terminate()
            pod.ready, pod.kill_at = (
                False,
                time.monotonic() + manifest["metadata"]["deletionGracePeriodSeconds"],
            )
        elif deleted and time.monotonic() > pod.kill_at:
            pod.container.kill()
        elif not deleted and not pod.ready and pod.ports:
            pod.ready = all(map(pod.passes, ["startupProbe", "livenessProbe", "readinessProbe"]))
            if pod.ready:
                self._report(path, pod, "Running")

    def _report(self, path, pod, phase):
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        ready = {"type": "Ready", "status": str(pod.ready), "lastTransitionTime": now}
        self._plane.api(f"{path}/status", "PATCH", {"status": {"phase": phase, "conditions": [ready]}})

    def _start(self, name, spec):
        [container], env = spec["containers"], {}
        secrets = {
            name: {key: base64.b64decode(data).decode() for key, data in secret["data"].items()}
            for name, secret in self._plane.items(self._namespace, "secrets").items()
        }
        for variable in container["env"]:
            if "valueFrom" not in variable:
                env[variable["name"]] = variable["value"]
                continue
            reference = variable["valueFrom"]["secretKeyRef"]
            if reference["key"] in secrets[reference["name"]] or not reference.get("optional"):
                env[variable["name"]] = secrets[reference["name"]][reference["key"]]
        swaps = {f"{name}.{self._namespace}.svc:": f"{address}:" for name, address in self.addresses.items()}
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        for volume in spec["volumes"]:
            if secret := volume.get("secret"):
                files, folder = secrets[secret["secretName"]], self._folder / name / volume["name"]
                folder.mkdir(parents=True)
                for item in secret.get("items") or [{"key": key, "path": key} for key in files]:
                    (folder / item["path"]).write_text(files[item["key"]])
                swaps[mounts[volume["name"]]] = str(folder)
        return Container(
            self._image, container["args"], env, self._folder / f"{name}.log", new_address(), swaps
        )
