"""`--help` and `validate`, against a Python that only imports the libraries they stand on."""

import sys
from functools import partial

from common import DNMETIS, ROOT, in_turns, seconds, show, workspace

# `import pydantic` alone loads next to nothing; any use of it starts with BaseModel.
BARE = [sys.executable, "-c", "import click, yaml; from pydantic import BaseModel"]
COMMANDS = {
    "--help": [*DNMETIS, "--help"],
    "validate": [*DNMETIS, "validate", str(ROOT / "scenarios/hardware.yaml")],
}

with workspace():
    bare, *ours = in_turns(
        21, *(partial(seconds, *command) for command in (BARE, *COMMANDS.values()))
    )
    for name, took in zip(COMMANDS, ours, strict=True):
        show(f"{name} / bare imports", took / bare, f"{took:.3f} s against {bare:.3f} s", most=2.5)
