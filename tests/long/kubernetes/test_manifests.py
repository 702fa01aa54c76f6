"""What the chart makes of its values, as the API server stores it. No pod runs here."""

import json
import urllib.error

import pytest
import yaml

from headrace_cli.serve import _PORTS
from headrace_runtime.serving import _GRACE_SECONDS
from headrace_worker.service import _LAST_REPORTS_SECONDS
from tests.docs.test_pages import blocks
from tests.harness.servers import until
from tests.packaging.installing import ROOT

LEAST = {"image": "headrace:1", "publicUrl": "https://hooks.example.com"}
WORKER = {"image": "registry.example.com/orders:41", "app": "app.py"}
CONTROLLER = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ingress"}}}
MONITORING = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
PAYMENTS = {"to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]}
# Would break out of its string, if it were not quoted.
AWKWARD = 'a: "b"\n  - {{ c }} # é'
EVERYTHING = LEAST | {
    "settings": {"HEADRACE_EXECUTION_RETENTION": "30d", "NOTE": AWKWARD},
    "defaults": {"podAnnotations": {"note": AWKWARD}, "nodeSelector": {"pool": "flows"}},
    "intake": {"ingress": {"enabled": True, "className": "edge", "tlsSecretName": "hooks"}},
    "scheduler": {"replicas": 3, "autoscaling": {"enabled": True}},
    "console": {"enabled": True, "ingress": {"enabled": True, "host": "flows.example.com"}},
    "conductor": {"enabled": True, "ingress": {"enabled": True, "host": "conductor.example.com"}},
    "workers": {
        "orders": WORKER | {"concurrency": 1_000_000, "longestStepSeconds": 3600, "egress": [PAYMENTS]},
        "idle": WORKER | {"replicas": 0, "env": [{"name": "HEADRACE_BUILD", "value": "mine"}]},
    },
    "networkPolicy": {"ingressController": [CONTROLLER], "monitoring": [MONITORING]},
}
GROUPS = {
    "deployments": "apis/apps/v1",
    "horizontalpodautoscalers": "apis/autoscaling/v2",
    "ingresses": "apis/networking.k8s.io/v1",
    "networkpolicies": "apis/networking.k8s.io/v1",
    "poddisruptionbudgets": "apis/policy/v1",
}


class Release:
    def __init__(self, plane):
        self._plane, self.namespace = plane, plane.new_namespace()

    def deploy(self, values):
        # The migration would wait for a node.
        done = self._plane.deploy(self.namespace, values, "--no-hooks")
        assert (done.returncode, done.stderr) == (0, "")
        return self

    def __getitem__(self, kind):
        items = self._plane.items(self.namespace, kind, GROUPS.get(kind, "api/v1"))
        return {name.removeprefix("flows-"): item["spec"] for name, item in items.items()}

    @property
    def pods(self):
        return {name: spec["template"]["spec"] for name, spec in self["deployments"].items()}

    def env(self, name):
        return {entry["name"]: entry.get("value") for entry in self.pods[name]["containers"][0]["env"]}


@pytest.fixture(scope="module")
def release(control_plane):
    return Release(control_plane).deploy(EVERYTHING)


def test_pod_security_admits_every_pod_and_would_refuse_a_lax_one(release, control_plane):
    wanted = sum(spec["replicas"] for spec in release["deployments"].values())
    until(lambda: len(release["pods"]) == wanted, "the pods to be admitted", 120)

    lax = {"metadata": {"name": "lax"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    with pytest.raises(urllib.error.HTTPError) as refused:
        control_plane.api(f"/api/v1/namespaces/{release.namespace}/pods", "POST", lax)
    assert "violates PodSecurity" in json.load(refused.value)["message"]


def test_each_component_gets_only_its_own_secrets(release):
    stores = {"DATABASE_URL", "NATS_URL", "TOKENS"}
    given = {
        name: {key.removeprefix("HEADRACE_") for key, value in release.env(name).items() if value is None}
        for name in ("intake", "scheduler", "retention", "console", "conductor")
    }

    assert given == {
        "intake": stores,
        "scheduler": stores,
        "retention": stores - {"NATS_URL"},
        "console": {"TOKENS"},
        "conductor": {"TOKENS", "TOKEN"},
    }
    references = [
        entry["valueFrom"]
        for entry in release.pods["worker-orders"]["containers"][0]["env"]
        if "valueFrom" in entry
    ]
    assert {found["secretKeyRef"]["key"] for found in references} == {"worker-token", "worker-metrics-tokens"}


def test_values_arrive_unchanged_and_a_components_own_win(release):
    orders = release.env("worker-orders")

    assert (orders["NOTE"], orders["HEADRACE_CONCURRENCY"], orders["HEADRACE_BUILD"]) == (
        AWKWARD,
        "1000000",
        "orders:41",
    )
    assert release["deployments"]["intake"]["template"]["metadata"]["annotations"] == {"note": AWKWARD}
    assert (
        release["deployments"]["worker-idle"]["replicas"],
        release.env("worker-idle")["HEADRACE_BUILD"],
    ) == (0, "mine")
    assert "flows.example.com" in release.env("console")["HEADRACE_ALLOWED_HOSTS"].split(",")
    for name, ports in _PORTS.items():
        assert tuple(port["containerPort"] for port in release.pods[name]["containers"][0]["ports"]) == ports


def test_grace_periods_outlast_the_way_each_process_stops(release):
    closing = _LAST_REPORTS_SECONDS + 2 * _GRACE_SECONDS

    assert release.pods["worker-orders"]["terminationGracePeriodSeconds"] > 3600 + closing
    assert "HEADRACE_STOP_DELAY" not in release.env("worker-orders")
    for name in release["services"]:
        delay = int(release.env(name)["HEADRACE_STOP_DELAY"].removesuffix("s"))
        assert release.pods[name]["terminationGracePeriodSeconds"] > delay + closing


def test_the_ingresses_forward_no_metrics_from_intake_or_the_gateway(release):
    rules = {name: spec["rules"][0] for name, spec in release["ingresses"].items()}

    assert {
        name: (rule["host"], [path["path"] for path in rule["http"]["paths"]]) for name, rule in rules.items()
    } == {
        "intake": ("hooks.example.com", ["/hooks", "/resume", "/cancel"]),
        "console": ("flows.example.com", ["/"]),
        "conductor": ("conductor.example.com", ["/api"]),
    }


def test_network_policies_open_each_port_to_those_who_need_it(release):
    policies = release["networkpolicies"]

    def open_to(peer):
        rules = [rule for policy in policies.values() for rule in policy.get("ingress", ())]
        return {port["port"] for rule in rules if peer in rule["from"] for port in rule["ports"]}

    assert policies.keys() == release["deployments"].keys() == release["poddisruptionbudgets"].keys()
    assert open_to(CONTROLLER) == {7480, 7483, 7484}
    assert open_to(MONITORING) == set(range(7480, 7486))
    assert open_to({"podSelector": {"matchLabels": {"headrace-client": "true"}}}) == {
        7440,
        7441,
        7480,
        7483,
        7484,
    }
    assert {name for name, policy in policies.items() if "Egress" in policy["policyTypes"]} == {
        "console",
        "worker-orders",
    }
    assert PAYMENTS in policies["worker-orders"]["egress"]


def test_an_upgrade_leaves_the_autoscalers_count_and_removes_what_is_switched_off(control_plane):
    release = Release(control_plane).deploy(EVERYTHING)
    scaler = release["horizontalpodautoscalers"]["scheduler"]
    assert scaler["minReplicas"] == 3
    target = f"deployment/{scaler['scaleTargetRef']['name']}"
    assert control_plane.run("kubectl", release.namespace, "scale", target, "--replicas=5").returncode == 0

    release.deploy(LEAST | {"scheduler": EVERYTHING["scheduler"], "networkPolicy": {"clients": []}})

    replicas = {name: spec["replicas"] for name, spec in release["deployments"].items()}
    assert (replicas, release["ingresses"]) == ({"intake": 2, "scheduler": 5, "retention": 1}, {})
    rules = [rule for policy in release["networkpolicies"].values() for rule in policy.get("ingress", ())]
    assert [len(rule["from"]) for rule in rules] == [1, 1], "a rule with no peers would let everyone in"


def test_an_upgrade_brings_back_what_was_stopped_for_a_migration(control_plane):
    release = Release(control_plane).deploy(LEAST)
    names = [f"flows-{name}" for name in release.pods]
    control_plane.run("kubectl", release.namespace, "delete", "deployment", *names, "--cascade=foreground")
    assert release.pods == release["pods"] == {}

    assert release.deploy(LEAST).pods.keys() == {"intake", "scheduler", "retention"}


def test_the_ids_can_be_left_to_the_cluster(control_plane):
    ids = dict.fromkeys(["runAsUser", "runAsGroup", "fsGroup"])

    release = Release(control_plane).deploy(LEAST | {"defaults": {"podSecurityContext": ids}})

    assert release.pods["intake"]["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"image": ""}, "/image"),
        ({"image": "registry.example.com:5000/headrace"}, "/image"),
        ({"publicUrl": "hooks.example.com"}, "/publicUrl"),
        ({"schedular": {}}, "schedular"),
        ({"scheduler": {"replica": 3}}, "/scheduler/replica"),
        ({"scheduler": {"replicas": -1}}, "/scheduler/replicas"),
        ({"scheduler": {"ingress": {"enabled": True}}}, "/scheduler/ingress"),
        ({"defaults": {"maxUnavailable": 0}}, "/defaults/maxUnavailable"),
        ({"defaults": {"podSecurityContext": {"runAsUser": 0}}}, "runAsUser"),
        ({"secrets": {"databaseUrl": "postgresql://a:b@c/d"}}, "/secrets/databaseUrl"),
        ({"settings": {"HEADRACE_TOKENS": "a:read:0123456789abcdef"}}, "/settings/HEADRACE_TOKENS"),
        ({"settings": {"HEADRACE_ITEM_LIMIT": 1000000}}, "/settings/HEADRACE_ITEM_LIMIT"),
        ({"workers": {"Orders": WORKER}}, "Orders"),
        ({"workers": {"orders": {"image": "orders:1"}}}, "'app'"),
        ({"workers": {"orders": WORKER | {"longestStepSeconds": "5m"}}}, "longestStepSeconds"),
        ({"console": {"enabled": True, "ingress": {"enabled": True}}}, "/console/ingress/host"),
        ({"networkPolicy": {"clients": [{}]}}, "/networkPolicy/clients/0"),
        ({"intake": {"ingress": {"enabled": True}}}, "networkPolicy.ingressController"),
        (EVERYTHING | {"publicUrl": "https://example.com/flows"}, "publicUrl must be"),
        ({"scheduler": {"replicas": 7, "autoscaling": {"enabled": True}}}, "autoscaling.maxReplicas"),
    ],
)
def test_bad_values_are_refused_by_name(control_plane, values, said):
    done = control_plane.deploy("default", LEAST | values, "--no-hooks", "--dry-run=server")

    assert done.returncode == 1 and said in done.stderr, done.stderr


def test_the_manuals_values_install(control_plane):
    [(block, _)] = blocks(ROOT / "docs/kubernetes.md", "yaml")

    release = Release(control_plane).deploy(yaml.safe_load(block))

    assert release.pods.keys() == {"intake", "scheduler", "retention", "console", "worker-orders"}
