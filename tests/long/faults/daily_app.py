from headrace import Cron, Workflow

early, late = (
    Workflow(name, schedule=Cron(line, "America/New_York"))
    for name, line in (("early", "30 1 * * *"), ("late", "30 2 * * *"))
)
for workflow in (early, late):
    workflow.step(lambda ctx: ctx.event.json(), name="echo")
