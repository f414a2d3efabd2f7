"""One run of `atc`."""

import importlib.util
import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.base.process import Children, describe_exit
from dnmetis_orch.cann.atc_inputs import AtcInputs
from dnmetis_orch.cann.om import read_om

_NO_OPERATOR = "an operator has no implementation: is its package in opps, and built for this SoC?"
_HINTS = {
    "E10001": "a flag has a bad value",
    "E10016": "a flag names a node that the model does not have",
    "E10054": "a required flag is missing",
    "E10501": _NO_OPERATOR,
    "E13010": _NO_OPERATOR,
    "E19010": _NO_OPERATOR,
    "EZ0501": _NO_OPERATOR,
    "EZ3003": _NO_OPERATOR,
    "ModuleNotFoundError": "the python3 on PATH lacks a package that CANN needs",
}
_NEEDED_BY_CANN = ("decorator", "sympy", "scipy")


def _unshadowed(environment: Mapping[str, str]) -> dict[str, str]:
    """atc compiles with the `python3` on PATH, which should be ours only if ours can serve it."""
    result = dict(environment)
    in_venv = sys.prefix != sys.base_prefix
    if in_venv and not all(map(importlib.util.find_spec, _NEEDED_BY_CANN)):
        ours = os.path.realpath(os.path.join(sys.prefix, "bin"))
        entries = result.get("PATH", os.defpath).split(":")
        result["PATH"] = ":".join(sorted(entries, key=lambda e: os.path.realpath(e) == ours))
    return result


def _failure(how: str, inputs: AtcInputs, log: Path) -> RunError:
    output = log.read_text(errors="replace").partition("\n")[2]
    _, failed, details = output.partition("ATC run failed")
    lines = details.splitlines()[1:13] if failed else output.splitlines()[-12:]
    hints = {f"usual cause: {hint}" for code, hint in _HINTS.items() if code in output}
    shown = [line for line in map(str.rstrip, lines) if re.search(r"\w", line)]
    return RunError(
        "\n".join([f"atc {how} on {inputs.model}", *shown, *sorted(hints), f"log: {log}"])
    )


def run_atc(
    atc: Path,
    inputs: AtcInputs,
    soc: str,
    environment: Mapping[str, str],
    folder: Path,
    log: Path,
    timeout: float,
    children: Children,
) -> Path:
    """Converts in `folder`, which must be empty, so that no older `.om` passes for the result."""
    # A relative name, since atc puts its _linux_<cpu> suffix before the first ".om" in the path.
    flags = {"model": str(inputs.model), "output": "model", "soc_version": soc, **inputs.flags}
    command = [str(atc), *(f"--{flag}={value}" for flag, value in flags.items())]
    with log.open("wb", buffering=0) as output:
        output.write(os.fsencode(shlex.join(command).replace("\n", " ")) + b"\n")
        status = children.run(command, _unshadowed(environment), output, timeout, folder)
    if status is None:
        raise _failure(f"ran past convert_timeout ({timeout:g} s)", inputs, log)
    if status != 0:
        raise _failure(describe_exit(status), inputs, log)
    produced = sorted(folder.glob("*.om"))
    if len(produced) != 1:
        raise _failure(f"reported success but wrote {len(produced)} .om files", inputs, log)
    try:
        read_om(produced[0])
    except InputError as error:
        raise _failure(f"wrote a damaged file ({error})", inputs, log) from None
    return produced[0]
