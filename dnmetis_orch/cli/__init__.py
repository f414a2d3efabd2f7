"""The command line: arguments in, views out. Each command imports only what it needs."""

import os
import sys

import click

from dnmetis_orch import __version__
from dnmetis_orch.base import interrupts
from dnmetis_orch.base.errors import DnmetisError, explain_os_error
from dnmetis_orch.base.start_up import QUIET_OPENBLAS
from dnmetis_orch.cli import (
    backend_commands,
    bench_command,
    host_commands,
    night_commands,
    run_command,
    scenario_commands,
    setup_commands,
)
from dnmetis_orch.cli.output import fail, show_progress

_WRITE_REPORTS = ("apply", "run", "bench")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="dnmetis")
def cli() -> None:
    """Tests models and custom operators on Ascend NPUs, from a YAML scenario.

    \b
    Exit status: 0 passed, 1 a target was missed, 2 wrong input,
                 3 the environment or a run broke, 4 inconclusive.

    Example: dnmetis init --example && dnmetis apply quickstart.yaml
    """
    if click.get_current_context().invoked_subcommand not in _WRITE_REPORTS:
        interrupts.release()
    else:
        os.environ.update(QUIET_OPENBLAS | os.environ)


for _module in (
    scenario_commands,
    night_commands,
    host_commands,
    run_command,
    bench_command,
    backend_commands,
    setup_commands,
):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def main() -> None:
    interrupts.catch()
    # click's own handling exits with 1, which here means a missed target.
    try:
        with show_progress():
            status = cli.main(prog_name="dnmetis", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except DnmetisError as error:
        status = fail(str(error), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        status = fail("interrupted", 3)
    except OSError as error:
        status = fail(explain_os_error(error), 3)
    except Exception as error:
        if os.environ.get("DNMETIS_DEBUG"):
            sys.excepthook(*sys.exc_info())
        status = fail(
            f"internal error: {error!r}\nFor a traceback to report, set DNMETIS_DEBUG=1.", 3
        )
    sys.exit(status)
