"""The commands that look at a file or at this host."""

import json
import os
from pathlib import Path

import click

from dnmetis_orch.base.console import say
from dnmetis_orch.cli.arguments import PATH


@click.command()
@click.argument("path", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def inspect(path: Path, as_json: bool) -> None:
    """Describe an operator package or an .om, without running it.

    Example: dnmetis inspect custom_opp_ubuntu_aarch64.run
    """
    from dnmetis_orch.commands.inspect import inspect_path

    facts = inspect_path(path)
    if as_json:
        click.echo(json.dumps(facts, indent=1))
        return
    for key, value in facts.items():
        shown = (
            ", ".join(value) if isinstance(value, list) else "unknown" if value is None else value
        )
        say(f"{key + ':':18}{shown}")


@click.command()
@click.option("--toolkit", default="auto", show_default=True, help="A CANN directory.")
def doctor(toolkit: str) -> int:
    """Say what there is of CANN, the driver and devices, and what to do about the rest.

    Exits with 3 if no model could run on an NPU here.

    Example: dnmetis doctor
    """
    from dnmetis_orch.commands.doctor import diagnose

    status = 0
    for level, text in diagnose(toolkit if toolkit == "auto" else os.path.abspath(toolkit)):
        say(
            f"{level:8}" + text.replace("\n", "\n" + " " * 8),
            {"warning": "yellow", "missing": "red"}.get(level),
        )
        status = 3 if level == "missing" else status
    return status


COMMANDS = (inspect, doctor)
