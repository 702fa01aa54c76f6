"""A seeded run of mixed workflows under faults, and a checker of what came of it."""
