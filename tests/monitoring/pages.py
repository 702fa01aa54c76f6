"""Reading /metrics, and the queries that are shipped for it."""

import json
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "deploy/monitoring"


class Page:
    def __init__(self, text):
        self.families = list(text_string_to_metric_families(text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the samples that match, or None if none does."""
        values = [
            sample.value
            for sample in self.samples
            if sample.name == f"headrace_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


def rules():
    groups = yaml.safe_load((SHIPPED / "alerts.yml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def dashboard():
    return json.loads((SHIPPED / "dashboard.json").read_text())


def targets():
    return [target for panel in dashboard()["panels"] for target in panel.get("targets", ())]
