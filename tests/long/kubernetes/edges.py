EDGES = {"console": (7483, "/")}
"""Those that the tests start, each with its port and a page that needs the scheduler and a token."""
