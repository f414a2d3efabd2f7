"""Finding each operator's vendor as CANN's graph engine does, and inlining its ONNX function.

This deliberately shares nothing with `dnmetis_orch.opp`, whose work it is a check on.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
import onnx.parser

from dnmetis_orch.cann.environment import STAND_INS
from dnmetis_orch.cann.soc import soc_directory
from dnmetis_orch.emulator.failure import AtcFailure, cannot_emulate

_DOMAIN = "dnmetis.vendor"
_STANDARD = ("", "ai.onnx")


def _private_vendors(*, compiling: bool) -> Iterator[Path]:
    opp = Path(os.environ.get("ASCEND_OPP_PATH", ""))
    info = "".join(path.read_text() for path in opp.parent.glob("*/ascend_toolkit_install.info"))
    takes_prebuilt = not compiling or re.search(r"=(9\.[2-9]|[1-9]\d)", info)
    for entry in filter(os.path.isabs, os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":")):
        if "built-in" in entry or "opp_latest" in entry:
            continue
        tbe = Path(entry, "op_impl/ai_core/tbe")
        if any(tbe.glob("*_impl/**/*.py")) or not any(tbe.glob("kernel/**/*.o")) or takes_prebuilt:
            yield Path(entry)


def _vendors(*, compiling: bool = True) -> Iterator[Path]:
    yield from _private_vendors(compiling=compiling)
    vendors = Path(os.environ.get("ASCEND_OPP_PATH", "")) / "vendors"
    with suppress(OSError):
        fields = (vendors / "config.ini").read_text(errors="replace").partition("\n")[0].split("=")
        if len(fields) == 2:
            yield from (vendors / name.strip() for name in fields[1].split(",") if name.strip())


def _ops_info(vendor: Path, soc: str) -> dict[str, Any]:
    tbe = vendor / "op_impl/ai_core/tbe"
    lists = list(vendor.glob("op_impl/cpu/config/cust_aicpu_kernel.json"))
    try:
        if (tbe / f"{vendor.name}_impl").is_dir():
            lists += tbe.glob(f"config/{soc_directory(soc)}/[!.]*.json")
        return {op: info for path in lists for op, info in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, AttributeError):
        return {}


def provider_of(op_type: str, soc: str, *, compiling: bool) -> tuple[Path, Any] | None:
    """The first vendor that has it, and its entry in that vendor's ops-info."""
    listed = ((vendor, _ops_info(vendor, soc)) for vendor in _vendors(compiling=compiling))
    return next(((vendor, info[op_type]) for vendor, info in listed if op_type in info), None)


def function_file(vendor: Path, op_type: str) -> Path:
    """A stand-in, or else the package's own, which need not exist."""
    folder = json.loads(os.environ.get(STAND_INS, "{}")).get(vendor.name)
    stand_in = Path(folder, f"{op_type}.onnxtxt") if folder else None
    return (
        stand_in
        if stand_in and stand_in.is_file()
        else vendor / f"op_impl/emulator/{op_type}.onnxtxt"
    )


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for subgraph in [attribute.g, *attribute.graphs]:
                yield from all_nodes(subgraph)


def _kernel_source(path: Path, flags: dict[str, str]) -> str:
    """Through the kernel cache, which is keyed on the path alone."""
    mode = flags.get("op_compiler_cache_mode", "disable")
    if mode == "disable":
        return path.read_text(encoding="utf-8-sig")
    folder = Path(flags.get("op_compiler_cache_dir") or Path.home() / "atc_data", "kernel_cache")
    cached = folder / hashlib.sha256(bytes(path)).hexdigest()
    if mode == "force" or not cached.exists():
        folder.mkdir(parents=True, exist_ok=True)
        cached.write_bytes(path.read_bytes())
    return cached.read_text(encoding="utf-8-sig")


def require_under_vendors(vendor: Path) -> None:
    is_private = str(vendor) in os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":")
    if is_private and str(vendor).partition("vendors/")[2] != vendor.name:
        raise AtcFailure("E19999", f"{vendor}: a package's name must follow the first vendors/")


def _require_loadable(vendor: Path, node: onnx.NodeProto, vendors: list[Path]) -> None:
    require_under_vendors(vendor)
    is_standard = node.domain in _STANDARD and onnx.defs.has(node.op_type)
    has_function = function_file(vendor, node.op_type).exists()  # as its plugin too
    needs_plugin = not is_standard and not has_function and any(vendor.glob("op_proto/**/*.so"))
    if needs_plugin and not any(any(each.glob("framework/onnx*/**/*.so")) for each in vendors):
        raise AtcFailure("E19010", f"no parser is registered for the operator type {node.op_type}")


def read_function(
    vendor: Path, op_type: str, opset: int | None, flags: dict[str, str]
) -> onnx.FunctionProto:
    path = function_file(vendor, op_type)
    if not path.is_file():
        raise cannot_emulate(
            f"{vendor.name} provides {op_type}, but has no {path.relative_to(vendor)}, "
            "and stand_ins has none"
        )
    try:
        function = onnx.parser.parse_function(_kernel_source(path, flags))
    except (onnx.parser.ParseError, ValueError) as error:
        reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise AtcFailure("E19999", f"{path}: {reason}") from None
    own = next((o.version for o in function.opset_import if o.domain in _STANDARD), opset)
    if opset is not None and own != opset:
        raise cannot_emulate(f"{path} is written for opset {own}, and the model for {opset}")
    function.domain, function.name = _DOMAIN, op_type
    return function


def inline_vendors(
    model: onnx.ModelProto, flags: dict[str, str]
) -> tuple[onnx.ModelProto, list[str]]:
    """The model with its custom operators replaced, and the doc string of each one's function."""
    providers = [(vendor, _ops_info(vendor, flags["soc_version"])) for vendor in _vendors()]
    opset = next((o.version for o in model.opset_import if o.domain in _STANDARD), None)
    local = {(function.domain, function.name) for function in model.functions}
    functions: dict[str, onnx.FunctionProto] = {}
    used = []
    for node in all_nodes(model.graph):
        vendor = next((vendor for vendor, types in providers if node.op_type in types), None)
        if vendor is not None:
            if node.op_type not in functions:
                _require_loadable(vendor, node, [each for each, _ in providers])
                functions[node.op_type] = read_function(vendor, node.op_type, opset, flags)
                print(f"[emulated] {node.op_type} comes from {vendor}")
            node.domain = _DOMAIN
            used.append(functions[node.op_type].doc_string)
        elif (node.domain, node.op_type) not in local and not (
            node.domain in _STANDARD and onnx.defs.has(node.op_type)
        ):
            raise AtcFailure(
                "E13010", f"no parser is registered for the operator type {node.op_type}"
            )
    model.functions.extend(functions.values())
    imported = {o.domain for o in model.opset_import}
    for needed in [
        onnx.helper.make_opsetid(_DOMAIN, 1),
        *(o for f in functions.values() for o in f.opset_import),
    ]:
        if needed.domain not in imported:
            imported.add(needed.domain)
            model.opset_import.append(needed)
    # A function that is only attached would lose to ONNX Runtime's own kernel of that name.
    return onnx.inliner.inline_local_functions(model), used
