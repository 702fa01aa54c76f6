"""Intake, a scheduler and retention behind one pair of ports, for `headrace dev` and the pytest fixture."""

from headrace_intake.service import Intake
from headrace_retention.service import Retention
from headrace_runtime.bus import Bus, LocalBus
from headrace_runtime.serving import Host
from headrace_runtime.settings import Settings
from headrace_scheduler.service import Scheduler
from headrace_store.database import Database


def together(
    settings: Settings, db: Database, host: Host, *, secrets_optional: bool = False
) -> tuple[Intake, Scheduler, Retention]:
    if "public_url" not in settings.model_fields_set:
        settings = settings.model_copy(update={"public_url": host.url})
    ends: list[Bus] = []
    intake = Intake(settings, db, LocalBus(ends), host.inside, secrets_optional=secrets_optional)
    return intake, Scheduler(settings, db, LocalBus(ends)), Retention(settings, db)
