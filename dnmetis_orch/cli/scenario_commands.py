"""The commands that take a scenario file."""

import os
import signal
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dnmetis_orch.base import meanwhile
from dnmetis_orch.base.console import say
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cli.arguments import PATH, options, parse_pairs
from dnmetis_orch.cli.output import end_progress, fail

if TYPE_CHECKING:
    from dnmetis_orch.results import Report
    from dnmetis_orch.scenario.root import Scenario
    from dnmetis_orch.settings import Settings


common_options = options(
    click.option(
        "--var",
        "variables",
        multiple=True,
        metavar="NAME=VALUE",
        callback=parse_pairs,
        help="Set a scenario variable.",
    ),
    click.option(
        "--state-dir",
        type=click.Path(file_okay=False),
        help="Default: .dnmetis/<name> beside the scenario.",
    ),
)
_scenario = options(
    click.argument("file", type=PATH),
    common_options,
    click.option(
        "--emulate", is_flag=True, help="Use the emulated toolkit, whatever the scenario says."
    ),
)
_only = options(
    click.option("--only", multiple=True, metavar="GLOB", help="Only these cases or models."),
    click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only cases with such a tag."),
)
_lock_timeout = click.option(
    "--lock-timeout",
    type=click.FloatRange(min=0),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for a tree or a device that another run holds.",
)


def load(file: Path, variables: dict[str, str], **flags: Any) -> "tuple[Scenario, Settings]":
    from dnmetis_orch.scenario.load import load_scenario
    from dnmetis_orch.settings import Settings

    return load_scenario(file, variables), Settings(**flags)


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@common_options
def validate(files: tuple[Path, ...], variables: dict[str, str], state_dir: str | None) -> int:
    """Check scenarios. Needs no toolkit, device or data.

    Example: dnmetis validate nightly.yaml
    """
    from dnmetis_orch.scenario.consistency import notes_on
    from dnmetis_orch.scenario.load import load_scenario

    status = 0
    for file in files:
        try:
            scenario = load_scenario(file, variables)
        except InputError as error:
            status = fail(str(error), error.exit_code)
            continue
        for note in notes_on(scenario):
            say(f"warning: {note}", "yellow", err=True)
        say(f"{file}: valid")
    return status


@click.command()
@_scenario
@_only
@click.option("--json", "as_json", is_flag=True, help="Print the plan as JSON.")
@click.option("--check", is_flag=True, help="Exit with 1 if installed state would change.")
def plan(as_json: bool, check: bool, **arguments: Any) -> int:
    """Show installs, drift, first candidates and conversions. Writes nothing.

    Example: dnmetis plan nightly.yaml --check
    """
    from dnmetis_orch.commands.plan import plan_scenario
    from dnmetis_orch.report import terminal, views

    result = plan_scenario(*load(**arguments))
    if as_json:
        click.echo(views.as_json(result), nl=False)
    else:
        terminal.show_plan(result)
    return int(check and bool(result.changes))


def _needed_later(scenario: "Scenario") -> Iterator[Callable[[], object]]:
    from dnmetis_orch.base.templates import compiled
    from dnmetis_orch.results import Report

    yield partial(compiled, "set_env.bash")
    if scenario.models or scenario.operators:
        yield partial(import_module, "dnmetis_orch.runtime.steps")
        yield from (partial(compiled, name) for name in ("report.html", "summary.md"))
        yield from (partial(import_module, name) for name in ("rich.console", "rich.table"))
        yield Report.model_rebuild


def apply_and_show(scenario: "Scenario", settings: "Settings") -> "Report":
    from dnmetis_orch.apply import apply_scenario
    from dnmetis_orch.report.terminal import show_report
    from dnmetis_orch.store.recorder import Interruption

    meanwhile.plan(_needed_later(scenario))
    try:
        report = apply_scenario(scenario, settings)
    except Interruption as interruption:
        report = interruption.report
    end_progress()
    show_report(report, settings.report_folder(scenario))
    return report


@click.command()
@_scenario
@click.option(
    "--out", type=click.Path(file_okay=False), help="Default: report, in the state directory."
)
@_only
@click.option("--no-speed", is_flag=True, help="Skip timing, and leave speed targets out.")
@click.option(
    "--convert-only", is_flag=True, help="Export each .om to <out>/models. Needs no device."
)
@click.option(
    "--keep-going", is_flag=True, help="Let a bad input cost only the cases that need it."
)
@click.option("--rerun-failed", is_flag=True, help="Run only what did not pass in the last report.")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster; auto finds a local one.")
@_lock_timeout
def apply(file: Path, variables: dict[str, str], **flags: Any) -> int:
    """Install packages, convert, measure, judge and report.

    Example: dnmetis apply nightly.yaml --var data=/srv/imagenet --out report
    """
    from dnmetis_orch.settings import Settings
    from dnmetis_orch.store.stale import clear_after_load_error

    try:
        scenario, settings = load(file, variables, **flags)
    except Exception as error:
        if not flags["rerun_failed"]:
            clear_after_load_error(file, variables, error, Settings(**flags))
        raise
    return apply_and_show(scenario, settings).exit_code


@click.command()
@_scenario
@_lock_timeout
def destroy(**arguments: Any) -> None:
    """Remove what this scenario installed, and put back what it replaced.

    Example: dnmetis destroy nightly.yaml
    """
    from dnmetis_orch.commands.destroy import remove_packages

    changes = remove_packages(*load(**arguments))
    for warning in filter(None, (change.warning for change in changes)):
        say(f"warning: {warning}", "yellow")
    vendors = ", ".join(change.vendor for change in changes if change.vendor) or "no package"
    say(f"destroyed: {vendors}" if changes else "Nothing of this scenario is installed.")


@click.command()
@_scenario
def env(**arguments: Any) -> None:
    """Print the scenario's environment, as bash.

    Example: eval "$(dnmetis env training.yaml)"
    """
    from dnmetis_orch.base.digests import read_only_caches
    from dnmetis_orch.provision.provisioner import Provisioner

    with read_only_caches(), Provisioner(*load(**arguments), write=False) as provisioner:
        site = provisioner.provision()
    assert site.packages is not None
    if site.changes:
        say(
            "warning: what is installed differs from the scenario; run dnmetis apply",
            "yellow",
            err=True,
        )
    click.echo(site.packages.script, nl=False)


@click.command("exec")
@_scenario
@_lock_timeout
@click.argument("command", nargs=-1, required=True)
def execute(command: tuple[str, ...], **arguments: Any) -> int:
    """Install the packages, and run a command in their environment.

    The packages cannot be swapped while it runs. Its exit status and signals are its own.

    Example: dnmetis exec training.yaml -- python train.py
    """
    from dnmetis_orch.provision.provisioner import Provisioner
    from dnmetis_orch.report.views import EMULATED, warnings

    with Provisioner(*load(**arguments)) as provisioner:
        site = provisioner.provision()
        assert site.packages is not None
        for warning in ([EMULATED] if site.emulated else []) + warnings(site.describe()):
            say(f"warning: {warning}", "yellow", err=True)
        variables = site.packages.environment.applied_to()
        for lock in site.packages.locks:
            os.set_inheritable(lock, True)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        try:
            os.execvpe(command[0], command, variables)
        except OSError as error:
            return fail(
                f"{command[0]}: {error.strerror}",
                127 if isinstance(error, FileNotFoundError) else 126,
            )


COMMANDS = (validate, plan, apply, destroy, env, execute)
