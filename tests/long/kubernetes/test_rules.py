"""The alert rules and the dashboard's queries, as Prometheus's own promtool sees them."""

import shutil
import subprocess

import pytest
import yaml

from tests.monitoring import pages

RULES = pages.SHIPPED / "alerts.yml"
FAILED = 'headrace_endings_total{deployment="a", status="FAILED", reason="STEP_FAILED"}'
TIMEOUTS = 'headrace_step_timeout_alerts_total{deployment="a", step="s"}'
A, A_STEP, INTAKE = {"deployment": "a"}, {"deployment": "a", "step": "s"}, {"service": "intake"}


def connected(service, to="database", instance=1):
    return f'headrace_connected{{service="{service}", to="{to}", instance="{instance}"}}'


def commits(quick):
    bucket = 'headrace_commit_seconds_bucket{{service="intake", le="{}"}}'.format
    return {bucket("1.0"): f"0+{quick}x90", bucket("2.5"): "0+100x90", bucket("+Inf"): "0+100x90"}


# An alert, series with a value a minute, and its labels at minute 80; None if it must not fire then.
CASES = [
    *(
        case
        for service in ("scheduler", "intake", "retention")
        for case in (
            (f"No{service.title()}", {connected(service): "1x5"}, {"service": service}),
            (f"No{service.title()}", {connected(service): "1x90"}, None),
        )
    ),
    ("DatabaseUnreachable", {connected("intake"): "1x90", connected("intake", instance=2): "0x90"}, INTAKE),
    ("DatabaseUnreachable", {connected("intake"): "1x90", connected("intake", "nats"): "0x90"}, None),
    ("NatsUnreachable", {connected("intake", "nats"): "0x90"}, INTAKE),
    ("NatsUnreachable", {connected("intake", "nats"): "1x77 0x9"}, None),
    ("NoWorkerOffersStep", {'headrace_backlog_unoffered{deployment="a", step="s"}': "1x90"}, A_STEP),
    ("NoWorkerOffersStep", {'headrace_backlog_unoffered{deployment="a", step="s"}': "0x90"}, None),
    *(
        ("BacklogOld", {f'headrace_backlog_age_seconds{{deployment="a", instance="{n}"}}': age for n in (1, 2)}, fires)
        for age, fires in (("400x90", A), ("200x90", None))
    ),
    ("PoolBacklogOld", {'headrace_pool_backlog_age_seconds{pool="p"}': "400x90"}, {"pool": "p"}),
    ("TimersOverdue", {"headrace_timer_overdue_seconds": "0+60x90"}, {}),
    ("HeldForLong", {'headrace_held_age_seconds{deployment="a"}': "90000x90"}, A),
    ("ExecutionsFailed", {FAILED: "_x75 1x15"}, A),
    ("ExecutionsFailed", {FAILED: "1x75 2x15"}, A),
    ("ExecutionsFailed", {FAILED: "1x90"}, None),
    # Scrapes that were missed make no new series.
    ("ExecutionsFailed", {FAILED: "1x50 _x20 1x20"}, None),
    ("ExecutionsFailed", {FAILED.replace("STEP_FAILED", "FORCED"): "0+1x90"}, None),
    ("StepTimeout", {TIMEOUTS: "_x75 1x15"}, A_STEP),
    ("StepTimeout", {TIMEOUTS: "1x90"}, None),
    ("LeasesLost", {'headrace_leases_lost_total{deployment="a"}': "0+1x90"}, A),
    ("LeasesLost", {'headrace_leases_lost_total{deployment="a"}': "1x75 9x15"}, None),
    ("DeliveriesRefused", {'headrace_refusals_total{source="a", cause="c"}': "0+1x90"}, {"source": "a", "cause": "c"}),
    ("DeliveriesRefused", {'headrace_refusals_total{source="(unknown)", cause="c"}': "0+1x90"}, None),
    ("CommitsSlow", commits(quick=50), INTAKE),
    ("CommitsSlow", commits(quick=99), None),
    ("ExecutionsSetAside", {"headrace_executions_set_aside": "1x76 0 1x12"}, {}),
    ("RetentionBehind", {'headrace_retention_lag_seconds{kind="events"}': "30000x90"}, {"kind": "events"}),
    ("RetentionBehind", {'headrace_retention_lag_seconds{kind="events"}': "60x90"}, None),
]  # fmt: skip


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    if not (program := shutil.which("promtool")):
        # Unpacked, since installing the package would start a server.
        folder = tmp_path_factory.mktemp("prometheus")
        subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=folder, check=True)
        subprocess.run(["dpkg", "-x", *folder.glob("*.deb"), folder], check=True)
        program = folder / "usr/bin/promtool"

    def run(*arguments):
        done = subprocess.run([program, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_rules_are_sound(promtool):
    assert f"{len(pages.rules())} rules found" in promtool("check", "rules", "--lint-fatal", RULES)


def test_the_dashboards_queries_are_sound(promtool, tmp_path):
    queries = [target["expr"].replace("$__rate_interval", "5m") for target in pages.targets()]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (path := tmp_path / "queries.yml").write_text(yaml.dump({"groups": [{"name": "all", "rules": rules}]}))

    assert f"{len(queries)} rules found" in promtool("check", "rules", path)


def test_each_alert_fires_when_it_should(promtool, tmp_path):
    assert {f"Headrace{alert}" for alert, _, labels in CASES if labels is not None} == {
        rule["alert"] for rule in pages.rules()
    }
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": "count without (alertname, alertstate, severity) "
                    f'(ALERTS{{alertname="Headrace{alert}", alertstate="firing"}})',
                    "eval_time": "80m",
                    "exp_samples": [] if labels is None else [{"labels": selector(labels), "value": 1}],
                }
            ],
        }
        for alert, series, labels in CASES
    ]
    (path := tmp_path / "tests.yml").write_text(yaml.dump({"rule_files": [str(RULES)], "tests": tests}))

    assert "SUCCESS" in promtool("test", "rules", path)


def selector(labels):
    return "{" + ", ".join(f'{name}="{value}"' for name, value in labels.items()) + "}"
