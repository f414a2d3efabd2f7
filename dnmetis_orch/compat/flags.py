"""The scenarios that DNMetis's and ais_bench's flags stand for."""

import os
import time
from pathlib import Path
from typing import Any

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cann.atc_flags import dims_by_input, input_shape_flag
from dnmetis_orch.cann.om import read_om
from dnmetis_orch.compat.config import POLICY, read_config
from dnmetis_orch.datasets.images import IMAGENET_NORMALIZE
from dnmetis_orch.datasets.tensor_index import tensor_files_in
from dnmetis_orch.tensors.spec import at_position

Values = dict[str, Any]
_DEFAULT_CONFIG = Path("backend_cfg/built-in_config.txt")
_DTYPES = {"fp32": "float32", "fp16": "float16", "int8": "int8", "uint8": "uint8"}


def _numbers(flag: str, text: str, count: int | None = None) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() for part in parts) or len(parts) != (count or len(parts)):
        raise InputError(
            f'--{flag} takes {count or "some"} numbers with commas between, not "{text}"'
        )
    return [int(part) for part in parts]


def _onnx_inputs(model: Path) -> dict[str, tuple[int, ...]]:
    from dnmetis_orch.tensors.onnx_inputs import input_shapes

    return input_shapes(model)


def _is(model: Path, suffix: str) -> bool:
    return model.suffix.lower() == suffix


def _atc_for_run(
    model: Path, size: list[int], inputs: str, outputs: str | None, precision: str | None
) -> Values:
    name, shape = inputs.split(",")[0].removesuffix(":0"), (1, *size)
    if _is(model, ".onnx"):
        name, declared = next(iter(_onnx_inputs(model).items()))
        shape = (1, size[2], *size[:2]) if declared[1:2] == (size[2],) else shape
    flags = {"input_shape": input_shape_flag({name: shape})}
    if outputs and _is(model, ".pb"):
        flags["out_nodes"] = outputs.replace(",", ";")
    return flags | ({"input_fp16_nodes": name} if precision == "fp16" else {})


def run_scenario(
    model: Path,
    dataset_path: Path,
    backend: str,
    image_size: str,
    inputs: str,
    outputs: str | None,
    count: int,
    precision: str | None,
    cfg_path: Path | None,
) -> Values:
    size = _numbers("image_size", image_size, 3)
    if size[2] != 3:
        raise InputError("--image_size is height,width,3: DNMetis's preprocessing is for RGB")
    config = cfg_path or (_DEFAULT_CONFIG if _DEFAULT_CONFIG.exists() else None)
    settings = read_config(config) if config else {}
    on_acl = backend.lower() == "acl"
    options = {"malloc_policy": settings[POLICY]} if on_acl and POLICY in settings else {}
    steps: list[Values] = [
        {
            "resize": {
                "shorter": [int(100.0 * side / 87.5) for side in size[:2]],
                "interpolation": "bicubic",
            }
        },
        {"center_crop": size[:2]},
        *([] if precision in ("int8", "uint8") else [{"normalize": IMAGENET_NORMALIZE}]),
    ]
    images = {
        "kind": "images",
        "path": dataset_path,
        "labels": dataset_path / "val_map.txt",
        "limit": count,
        "library": "opencv",
        "layout": "auto",
        "preprocess": steps,
    }
    entry: Values = {"path": model, "dataset": "images"}
    # DNMetis pairs these names with the outputs by position, and scores an ArgMax if there is one.
    if scored := next(
        (i for i, name in enumerate((outputs or "").split(",")) if "ArgMax" in name), 0
    ):
        entry["output"] = at_position(scored)
    if on_acl and not _is(model, ".om"):
        entry["atc"] = _atc_for_run(model, size, inputs, outputs, precision)
    return {
        "backend": {"name": backend, "options": options},
        "datasets": {"images": images | ({"dtype": _DTYPES[precision]} if precision else {})},
        "models": [entry],
    }


def _bench_inputs(text: str, model: Path) -> dict[str, Any]:
    paths = [Path(os.path.abspath(part.strip())) for part in text.split(",") if part.strip()]
    if not paths:
        raise InputError("--input is empty; leave it out to run on generated input")
    for path in paths:
        if not path.exists():
            raise InputError(f"--input: {path} does not exist")
    if all(path.is_dir() for path in paths):
        listed = [tensor_files_in(path) for path in paths]
        # Folders are paired by stem, unless no two share a name; only then by position.
        unrelated = len(paths) > 1 and not set.intersection(
            *({f.stem for f in files} for files in listed)
        )
        return {at_position(i): source for i, source in enumerate(listed if unrelated else paths)}
    if any(path.is_dir() for path in paths):
        raise InputError("--input takes either files or folders, not both")
    names = (
        read_om(model).inputs
        if _is(model, ".om")
        else _onnx_inputs(model)
        if _is(model, ".onnx")
        else []
    )
    each, spare = divmod(len(paths), len(names) or len(paths))
    if spare:
        raise InputError(f"--input has {len(paths)} files, which {len(names)} inputs cannot share")
    return {
        at_position(i): paths[start : start + each]
        for i, start in enumerate(range(0, len(paths), each))
    }


def _bench_shapes(model: Path, batch: int | None, dynamic: dict[str, Any]) -> Values:
    given = {flag: value for flag, value in dynamic.items() if value is not None}
    if len(given) > 1:
        raise InputError(f"give only one of {', '.join(f'--{flag}' for flag in given)}")
    if batch and given.get("dymBatch", batch) != batch:
        raise InputError("--batchsize and --dymBatch disagree")
    entry: Values = {"batch": size} if (size := batch or given.get("dymBatch")) else {}
    if "dymHW" in given:
        entry["image_size"] = _numbers("dymHW", given["dymHW"], 2)
    for flag in given.keys() & {"dymDims", "dymShape"}:
        named = dims_by_input(given[flag])
        entry["shapes"] = {name: _numbers(flag, dims) for name, dims in named.items()}
    if _is(model, ".onnx"):
        shapes = {
            n: (size or 1, *s[1:]) if s[:1] == (-1,) else s for n, s in _onnx_inputs(model).items()
        }
        entry["atc"] = {"input_shape": input_shape_flag({**shapes, **entry.get("shapes", {})})}
    return entry


def bench_scenario(
    model: Path,
    input: str | None,
    output: Path | None,
    output_dirname: str | None,
    outfmt: str,
    loop: int | None,
    warmup_count: int | None,
    device: str,
    batchsize: int | None,
    pure_data_type: str,
    outputSize: str | None,
    **dynamic: Any,
) -> Values:
    if "," in device:
        raise InputError("--device takes one id here; a scenario's devices can list several")
    if output_dirname and not output:
        raise InputError("--output_dirname needs --output")
    timing = {"iterations": loop, "seconds": 0 if loop else None, "warmup": warmup_count}
    entry: Values = {
        "path": model,
        **_bench_shapes(model, batchsize, dynamic),
        "performance": {key: value for key, value in timing.items() if value is not None},
    }
    values: Values = {"devices": _numbers("device", device, 1)}
    if outputSize:
        values["backend"] = {
            "name": "acl",
            "options": {"output_bytes": _numbers("outputSize", outputSize)},
        }
    if input is not None:
        files = {
            "kind": "tensors",
            "inputs": _bench_inputs(input, model),
            "stacked": False,
            "whole_batches": "auto",
        }
        values["datasets"], entry["dataset"] = {"inputs": files}, "inputs"
    else:
        entry["fill"] = pure_data_type
    if output:
        folder = output / (output_dirname or time.strftime("%Y_%m_%d-%H_%M_%S"))
        entry["save_outputs"] = {"path": folder, "format": outfmt.lower()}
    return values | {"models": [entry]}
