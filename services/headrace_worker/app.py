"""Finding the workflows and sources of an APP, which is a file or a module."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from headrace.errors import HeadraceError, SetupError
from headrace.sources import Source
from headrace.workflow import Workflow


class App(NamedTuple):
    workflows: list[Workflow]
    sources: list[Source]


def load(app: str) -> App:
    is_file = app.endswith(".py") or "/" in app
    if is_file and not Path(app).is_file():
        raise SetupError(f"there is no file {app}; give the path of a .py file, or the name of a module")
    try:
        module = _import_file(Path(app).resolve()) if is_file else _import_module(app)
    except (Exception, SystemExit) as error:
        raise SetupError(f"cannot import {app}: {_cause(error, app)}") from None
    found: dict[str, Workflow] = {}
    for workflow in vars(module).values():
        if not isinstance(workflow, Workflow):
            continue
        if found.setdefault(workflow.name, workflow) is not workflow:
            raise SetupError(f"{app} has two workflows named {workflow.name!r}; rename one")
        if not workflow.steps:
            raise SetupError(
                f"workflow {workflow.name!r} in {app} has no steps; add one with its step decorator"
            )
        workflow.outline.finished()
    if not found:
        raise SetupError(
            f'{app} has no workflows; define one at its top level, as in orders = Workflow("orders")'
        )
    return App(
        list(found.values()), [source for source in vars(module).values() if isinstance(source, Source)]
    )


def _import_module(name: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    # As when Python runs a script, the file's neighbours can be imported.
    sys.path.insert(0, str(path.parent))
    name = f"{path.stem}_app" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _cause(error: BaseException, app: str) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name and f"{app}.".startswith(f"{error.name}."):
        return "there is no such module; give the path of a .py file, or a module that Python can import"
    text = str(error) if isinstance(error, HeadraceError) else f"{type(error).__name__}: {error}"
    # The last line that ran at a module's top level is the user's, where deeper ones may be a library's.
    lines = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" ({lines[-1].filename}, line {lines[-1].lineno})" if lines else ""
    return f"{text}{place}"
