"""Following a Dockerfile with no container engine. A folder stands for the root, and this Python for the base's."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

# These would change the machine, so they are not run. tini comes with the other tools.
_SYSTEM_STEPS = ("apt-get ", "useradd ")
_OWN_PATH = re.compile(r"(?<![\w/])/(?=opt/headrace|src\b|app\b)")


@dataclass
class Image:
    root: Path
    env: dict = field(default_factory=dict)
    workdir: Path | None = None
    user: str = "root"
    entrypoint: list = field(default_factory=list)
    command: list = field(default_factory=list)

    def run(self, *command):
        return subprocess.run(command, env=self.env, cwd=self.workdir, capture_output=True, text=True)

    def files(self):
        return {path: path.lstat() for path in self.root.rglob("*") if not path.is_dir()}


def build(dockerfile, context, root, on=None, **arguments):
    """`on` is the image that it starts from, which must have the same root."""
    image, stages, stage = None, {}, None
    for line in dockerfile.read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        verb, text = line.split(" ", 1)
        text = _OWN_PATH.sub(f"{root}/", text)
        if verb != "RUN":
            text = Template(text).substitute(arguments | (image.env if image else {}))
        words = shlex.split(text)
        match verb:
            case "ARG":
                arguments.setdefault(*words[0].split("="))
            case "FROM":
                if stage:
                    stages[stage] = root.rename(root.with_name(f"{root.name}-{stage}"))
                    root.mkdir()
                stage = words[2] if len(words) == 3 else None
                path = os.pathsep.join([f"{sys.base_prefix}/bin", os.environ["PATH"]])
                image = replace(on) if on else Image(root, {"PATH": path}, root)
            case "WORKDIR":
                image.workdir = Path(text)
                image.workdir.mkdir()
            case "COPY" if words[0].startswith("--from="):
                source = stages[words[0].removeprefix("--from=")] / Path(words[1]).relative_to(root)
                shutil.copytree(source, words[2], symlinks=True)
            case "COPY":
                for source in words[:-1]:
                    _copy(context / source, image.workdir / words[-1])
            case "RUN" if text.startswith(_SYSTEM_STEPS):
                pass
            case "RUN":
                # pip needs this machine's settings to find its index.
                env = os.environ | arguments | image.env
                done = subprocess.run(
                    text, shell=True, cwd=image.workdir, env=env, capture_output=True, text=True
                )
                assert done.returncode == 0, done.stdout + done.stderr
            case "ENV":
                image.env = image.env | dict(word.split("=", 1) for word in words)
            case "USER":
                image.user = text
            case "ENTRYPOINT":
                image.entrypoint = json.loads(text)
            case "CMD":
                image.command = json.loads(text)
            case _:
                raise NotImplementedError(line)
    return image


def _copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)
