"""What the emulated `atc` refuses before it reads a model."""

import os
import re

from dnmetis_orch.cann.atc_flags import EXCLUSIVE, FLAGS, wrong_value
from dnmetis_orch.emulator.failure import AtcFailure, bad_flag, cannot_emulate

_NAME_FILES = (
    "model",
    "weight",
    "insert_op_conf",
    "keep_dtype",
    "op_name_map",
    "op_precision_mode",
)


def _require_driver() -> None:
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    has_stand_in = any(os.path.exists(f"{folder}/libascend_hal.so") for folder in folders)
    if os.environ.get("DNMETIS_EMULATOR_DEVICES") == "0" and not has_stand_in:
        raise AtcFailure("E19999", "libascend_hal.so: cannot open shared object file")


def read_flags(arguments: list[str]) -> dict[str, str]:
    _require_driver()
    flags, remaining = {}, iter(arguments)
    for argument in remaining:
        written, equals, value = argument.lstrip("-").partition("=")
        fitting = [written] if written in FLAGS else [f for f in FLAGS if f.startswith(written)]
        if len(fitting) != 1:  # getopt takes a flag's start, where no other shares it
            raise AtcFailure("ERROR", f"unknown command line flag '{written}'")
        flags[fitting[0]] = value if equals else next(remaining, "")
    source = ("singleop",) if "singleop" in flags else ("model", "framework")
    for required in (*source, "output", "soc_version"):
        if not flags.get(required):
            raise AtcFailure("E10054", f"the required flag --{required} is missing")
    for flag, value in flags.items():
        if problem := wrong_value(flag, value):
            raise bad_flag(flag, problem)
        if flag in _NAME_FILES and not re.fullmatch(
            "[\u4e00-\u9fa5A-Za-z0-9./_-]+", os.path.realpath(value)
        ):
            raise bad_flag(flag, "a path can hold only Chinese, letters, digits and . / _ -")
    for first, second in EXCLUSIVE:
        if first in flags and second in flags:
            raise bad_flag(first, f"excludes --{second}")
    if flags.get("framework", "5") != "5":
        raise cannot_emulate("a model that is not ONNX")
    return flags
