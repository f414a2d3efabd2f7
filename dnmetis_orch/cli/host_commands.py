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
@click.option("--check", is_flag=True, help="Exit with 1 if the package has a fault.")
@click.option("--soc", multiple=True, help="Also check that it serves this SoC.")
def inspect(path: Path, as_json: bool, check: bool, soc: tuple[str, ...]) -> int:
    """Describe and check an operator package, an .om's nodes, or msprof's op_summary.

    Example: dnmetis inspect custom_opp_ubuntu_aarch64.run --check --soc Ascend910B3
    """
    from dnmetis_orch.cann.soc import soc_name
    from dnmetis_orch.commands.inspect import inspect_path

    found = inspect_path(path, list(map(soc_name, soc)))
    if as_json:
        click.echo(json.dumps(found, indent=1))
    else:
        from dnmetis_orch.report.inspection import show_inspection

        show_inspection(found)
    is_damaged = any(node["kernel_matches"] is False for node in found.get("nodes", ()))
    return int(check and (is_damaged or any(each["faults"] for each in found.get("vendors", ()))))


@click.command()
@click.option("--toolkit", default="auto", show_default=True, help="A CANN directory.")
@click.option("--quick", is_flag=True, help="Do not convert and run a small model.")
def doctor(toolkit: str, quick: bool) -> int:
    """Say what there is of CANN, the driver and devices, and what to do about the rest.

    Exits with 3 if no model could run on an NPU here.

    Example: dnmetis doctor
    """
    from dnmetis_orch.commands.doctor import diagnose

    status = 0
    for level, text in diagnose(
        toolkit if toolkit == "auto" else os.path.abspath(toolkit), trial=not quick
    ):
        say(
            f"{level:8}" + text.replace("\n", "\n" + " " * 8),
            {"warning": "yellow", "missing": "red"}.get(level),
        )
        status = 3 if level == "missing" else status
    return status


COMMANDS = (inspect, doctor)
