"""`run` and `bench`: other tools' flags, turned into a scenario and applied."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dnmetis_orch.base.console import say
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cli.arguments import PATH, options
from dnmetis_orch.cli.scenario_commands import apply_and_show

if TYPE_CHECKING:
    from dnmetis_orch.scenario.root import Scenario
    from dnmetis_orch.settings import Settings

_POSITIVE = click.IntRange(min=1)
_HEADER = "# Written by dnmetis --save-scenario. Remove this line to protect your edits.\n"


class _PeerCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            advice = "docs/moving-over.md says what to use"
            raise click.UsageError(f"{error.option_name} is not supported; {advice}", ctx) from None


_ours = options(
    click.option(
        "--toolkit", default="auto", show_default=True, help="auto, emulated or a CANN directory."
    ),
    click.option("--emulate", is_flag=True, help="Use the emulated toolkit."),
    click.option(
        "--opp", multiple=True, type=PATH, help="An operator package. The first given wins."
    ),
    click.option(
        "--save-scenario", type=PATH, help="Also write the scenario that these flags stand for."
    ),
    click.option(
        "--out", type=click.Path(file_okay=False), help="The folder for dnmetis's own report."
    ),
)


def _prepare(
    name: str,
    values: dict[str, Any],
    toolkit: str,
    opp: tuple[Path, ...],
    save_scenario: Path | None,
    out: str | None,
    emulate: bool,
) -> "tuple[Scenario, Settings]":
    from dnmetis_orch.scenario.load import scenario_from
    from dnmetis_orch.scenario.write import as_written, to_yaml
    from dnmetis_orch.settings import Settings

    packages = {"opps": [{"package": path} for path in opp]} if opp else {}
    chosen = toolkit if toolkit.lower() in ("auto", "emulated") else Path(toolkit)
    values = {"version": 1, "toolkit": chosen, **packages, **values}
    scenario = scenario_from(as_written(values), name)
    if save_scenario:
        if save_scenario.exists() and not save_scenario.read_bytes().startswith(_HEADER.encode()):
            raise InputError(
                f"{save_scenario} exists, and dnmetis did not write it; choose another name"
            )
        save_scenario.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(os.path.abspath(save_scenario)).parent
        save_scenario.write_text(_HEADER + to_yaml(as_written(values, folder)), encoding="utf-8")
    return scenario, Settings(out=out, emulate=emulate)


@contextmanager
def _clearing_on_error(name: str, out: str | None) -> Iterator[None]:
    try:
        yield
    except Exception:
        from dnmetis_orch.store.stale import clear_results

        clear_results(Path(out or f".dnmetis/{name}/report").expanduser())
        raise


def _split(flags: dict[str, Any]) -> dict[str, Any]:
    return {key: flags.pop(key) for key in ("toolkit", "opp", "save_scenario", "out", "emulate")}


@click.command(cls=_PeerCommand)
@click.option("--model", required=True, type=PATH, help="An .om, or a model for atc.")
@click.option(
    "--dataset_path",
    type=PATH,
    default="./datasets/imagenet_10",
    show_default=True,
    help="Images, with val_map.txt.",
)
@click.option("--backend", default="acl", show_default=True, help="A backend's name.")
@click.option(
    "--image_size", default="224,224,3", show_default=True, help="Height, width and channels."
)
@click.option(
    "--inputs",
    default="input:0",
    show_default=True,
    help="The input's name, for converting a model that is not ONNX.",
)
@click.option("--outputs", help="The outputs in order. An ArgMax is scored, else the first.")
@click.option(
    "--count", type=_POSITIVE, default=1000, show_default=True, help="At most this many images."
)
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16", "int8", "uint8"], case_sensitive=False),
    help="The input's type. Default: the model's.",
)
@click.option(
    "--cfg_path", type=PATH, help="Default: ./backend_cfg/built-in_config.txt, if it exists."
)
@click.option("--no-speed", is_flag=True, help="Skip timing.")
@_ours
def run(no_speed: bool, **flags: Any) -> int:
    """Score one image classifier, with DNMetis's flags and preprocessing.

    Example: dnmetis run --model resnet50.om --dataset_path imagenet --precision fp32
    """
    from dnmetis_orch.compat.flags import run_scenario

    ours = _split(flags)
    with _clearing_on_error("run", ours["out"]):
        values = run_scenario(**flags)
        values["models"][0]["performance"] = not no_speed
        scenario, settings = _prepare("run", values, **ours)
    report = apply_and_show(scenario, settings)
    for case in report.cases:
        if "top1" in case.metrics:
            say(f"Predict total jpeg: {case.samples}  Accuracy:  {case.metrics['top1']}")
    return report.exit_code


@click.command(cls=_PeerCommand)
@click.option("--model", "-m", required=True, type=PATH, help="An .om, or a model for atc.")
@click.option("--input", "-i", help="Files, or a folder for each input, with commas between.")
@click.option("--output", "-o", type=PATH, help="Where to put the output folder and its summary.")
@click.option("--output_dirname", help="The output folder's name. Default: the time.")
@click.option(
    "--outfmt",
    type=click.Choice(["BIN", "NPY", "TXT"], case_sensitive=False),
    default="BIN",
    show_default=True,
    help="The output files' format.",
)
@click.option("--loop", "-l", type=_POSITIVE, help="Timed runs. Default: at least 500, and 2 s.")
@click.option("--warmup_count", type=click.IntRange(min=0), help="Untimed runs first. Default: 10.")
@click.option("--device", "-d", default="0", show_default=True, help="The device's number.")
@click.option("--batchsize", type=_POSITIVE, help="Checked against the model's.")
@click.option("--dymBatch", "dymBatch", type=_POSITIVE, help="A batch gear.")
@click.option("--dymHW", "dymHW", metavar="H,W", help="An image-size gear.")
@click.option("--dymDims", "dymDims", metavar="NAME:1,2;...", help="A dims gear.")
@click.option(
    "--dymShape", "dymShape", metavar="NAME:1,2;...", help="Shapes, for a shape-range model."
)
@click.option(
    "--outputSize",
    "outputSize",
    metavar="BYTES,...",
    help="Room for outputs of unknown size. Default: 16 MiB.",
)
@click.option(
    "--pure_data_type",
    type=click.Choice(["zero", "random"], case_sensitive=False),
    default="random",
    show_default=True,
    help="The input, without --input.",
)
@_ours
def bench(**flags: Any) -> int:
    """Time one model and save its outputs, with ais_bench's and msame's flags.

    Example: dnmetis bench --model resnet50.om --input prep --output out --outfmt NPY
    """
    from dnmetis_orch.compat.flags import bench_scenario
    from dnmetis_orch.compat.summary import summary_path, write_summary

    ours = _split(flags)
    if flags["output"] and flags["output_dirname"]:
        summary_path(flags["output"] / flags["output_dirname"]).unlink(missing_ok=True)
    with _clearing_on_error("bench", ours["out"]):
        scenario, settings = _prepare("bench", bench_scenario(**flags), **ours)
    report = apply_and_show(scenario, settings)
    if (saved := scenario.models[0].save_outputs) and saved.path and report.exit_code == 0:
        (case,), summary = report.cases, summary_path(saved.path)
        write_summary(summary, scenario, case, settings.report_folder(scenario) / case.name)
        say(f"summary: {summary}")
    return report.exit_code


COMMANDS = (run, bench)
