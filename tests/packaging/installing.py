"""Building Headrace, and installing it into an empty environment."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def wheel(folder):
    call(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder / "dist", ROOT, cwd=folder)
    [built] = (folder / "dist").glob("*.whl")
    return built


def git_url(folder):
    """Of a new repository that holds the working tree, so that uncommitted changes are tested too."""
    clone = folder / "repository"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    shutil.copy(ROOT / ".gitignore", clone)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy the working tree"]):
        call(*git, *arguments, cwd=clone)
    return f"git+{clone.as_uri()}"


def install(requirement, folder):
    """Returns the installed `headrace` program."""
    environment = folder / "environment"
    python = environment / "bin/python"
    call(UV, "venv", "--python", sys.executable, environment, cwd=folder)
    call(UV, "pip", "install", "--python", python, "-c", ROOT / "constraints.txt", requirement, cwd=folder)
    imported = call(python, "-c", "import headrace; print(headrace.__file__)", cwd=folder).strip()
    if not Path(imported).resolve().is_relative_to(environment.resolve()):
        raise RuntimeError(f"the new environment imports {imported}, not its own copy; unset PYTHONPATH")
    return environment / "bin/headrace"
