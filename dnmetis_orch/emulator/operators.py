"""Finding each operator's vendor as CANN's graph engine does, and inlining its ONNX function.

This deliberately shares nothing with `dnmetis_orch.opp`, whose work it is a check on.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import onnx
import onnx.inliner
import onnx.parser

from dnmetis_orch.cann.soc import soc_directory
from dnmetis_orch.emulator.failure import AtcFailure, cannot_emulate

_DOMAIN = "dnmetis.vendor"
_STANDARD = ("", "ai.onnx")


def _vendors() -> Iterator[Path]:
    entries = os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":")
    yield from (Path(entry) for entry in entries if os.path.isabs(entry))
    vendors = Path(os.environ.get("ASCEND_OPP_PATH", "")) / "vendors"
    with suppress(OSError):
        fields = (vendors / "config.ini").read_text(errors="replace").partition("\n")[0].split("=")
        if len(fields) == 2:
            yield from (vendors / name.strip() for name in fields[1].split(",") if name.strip())


def _op_types(vendor: Path, soc: str) -> set[str]:
    tbe = vendor / "op_impl/ai_core/tbe"
    lists = list(vendor.glob("op_impl/cpu/config/cust_aicpu_kernel.json"))
    try:
        if (tbe / f"{vendor.name}_impl").is_dir():
            lists += tbe.glob(f"config/{soc_directory(soc)}/[!.]*.json")
        return {op_type for path in lists for op_type in json.loads(path.read_bytes())}
    except (OSError, ValueError, TypeError):
        return set()


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for subgraph in [attribute.g, *attribute.graphs]:
                yield from all_nodes(subgraph)


def _function(vendor: Path, op_type: str, opset: int | None) -> onnx.FunctionProto:
    path = vendor / "op_impl/emulator" / f"{op_type}.onnxtxt"
    if not path.is_file():
        raise cannot_emulate(
            f"{vendor.name} provides {op_type}, but has no {path.relative_to(vendor)}"
        )
    try:
        function = onnx.parser.parse_function(path.read_text(encoding="utf-8-sig"))
    except (onnx.parser.ParseError, ValueError) as error:
        reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise AtcFailure("E19999", f"{path}: {reason}") from None
    own = next((o.version for o in function.opset_import if o.domain in _STANDARD), opset)
    if opset is not None and own != opset:
        raise cannot_emulate(f"{path} is written for opset {own}, and the model for {opset}")
    function.domain, function.name = _DOMAIN, op_type
    return function


def inline_vendors(model: onnx.ModelProto, soc: str) -> tuple[onnx.ModelProto, list[str]]:
    """The model with its custom operators replaced, and the doc string of each one's function."""
    providers = [(vendor, _op_types(vendor, soc)) for vendor in _vendors()]
    opset = next((o.version for o in model.opset_import if o.domain in _STANDARD), None)
    local = {(function.domain, function.name) for function in model.functions}
    functions: dict[str, onnx.FunctionProto] = {}
    used = []
    for node in all_nodes(model.graph):
        vendor = next((vendor for vendor, types in providers if node.op_type in types), None)
        if vendor is not None:
            if node.op_type not in functions:
                functions[node.op_type] = _function(vendor, node.op_type, opset)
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
