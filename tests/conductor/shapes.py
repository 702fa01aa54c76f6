"""Short ways to write definitions, and to read results."""


def task(ref, type="SIMPLE", inputs=None, **fields):
    return {"name": ref, "taskReferenceName": ref, "type": type, "inputParameters": inputs or {}, **fields}


def statuses(workflow):
    return [(row["referenceTaskName"], row["status"]) for row in workflow["tasks"]]
