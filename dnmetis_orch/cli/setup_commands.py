"""The commands for getting started, and for looking after dnmetis itself."""

import shlex
from pathlib import Path

import click

from dnmetis_orch.base.console import say
from dnmetis_orch.cli.arguments import PATH


@click.command()
@click.argument("file", type=PATH, required=False)
@click.option("--model", type=PATH, help="An ONNX model, an .om, or another model for atc.")
@click.option(
    "--opp", "opps", type=PATH, multiple=True, help="An operator package. The first given wins."
)
@click.option("--dataset", type=PATH, help="A folder of images or tensors, or a stacked .npy.")
@click.option(
    "--example", is_flag=True, help="Write the quickstart, with its model, packages and images."
)
def init(
    file: Path | None,
    model: Path | None,
    opps: tuple[Path, ...],
    dataset: Path | None,
    example: bool,
) -> None:
    """Write a first scenario, to FILE or scenario.yaml. Never overwrites.

    Example: dnmetis init --model resnet50.onnx --opp custom_opp.run --dataset imagenet
    """
    from dnmetis_orch.commands.init import write_example, write_scenario

    if example == bool(model) or (example and (opps or dataset)):
        raise click.UsageError("give either --model, or --example alone")
    file = file or Path("quickstart.yaml" if example else "scenario.yaml")
    if model is None:
        write_example(file)
    elif write_scenario(file, model, list(opps), dataset):
        say("No CANN was found here, so the scenario uses the emulator.", "yellow")
    say(f"Wrote {file}. Next: dnmetis apply {shlex.quote(str(file))}")


@click.command()
@click.option("--clear", is_flag=True, help="Empty them. Do not do this while a run is going.")
def cache(clear: bool) -> None:
    """Show the caches and their sizes. DNMETIS_CACHE moves them.

    Example: dnmetis cache --clear
    """
    from dnmetis_orch.base.caches import CACHES, cache_dir, disk_usage
    from dnmetis_orch.base.files import remove_tree

    say(str(cache_dir()))
    for each in CACHES:
        size = disk_usage(entries := each.entries())
        for entry in entries if clear else ():
            remove_tree(entry)
        say(f"{size / 1e6:10,.1f} MB  {each.purpose}{', cleared' * clear}")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that gives a shell tab completion.

    Example: eval "$(dnmetis completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(
        context.find_root().command, {}, "dnmetis", "_DNMETIS_COMPLETE", f"{shell}_source"
    )


COMMANDS = (init, cache, completion)
