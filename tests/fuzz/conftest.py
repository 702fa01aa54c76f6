"""pytest reads this before it picks a profile only if the folder is named on its command line, as `make fuzz` does."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "long", max_examples=3000, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
