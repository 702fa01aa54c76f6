EDGES = {"console": (7483, "/"), "conductor": (7484, "/api/metadata/workflow")}
"""Those that the tests start, each with its port and a page that needs the scheduler and a token."""
