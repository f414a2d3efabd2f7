"""An operator's ONNX function, run on its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import AttributeProto, helper

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.emulator.failure import cannot_emulate
from dnmetis_orch.emulator.program import declared_latency_us
from dnmetis_orch.tensors.ort import cpu_session
from dnmetis_orch.tensors.spec import Array

Value = Array | list[Array] | None  # a tensor, a sequence of them, or nothing
_IR_VERSION = 9


def _widened(array: Array) -> Array:
    """As kernels compute, and since ONNX Runtime has few operators for narrow floats."""
    is_narrow = array.dtype.kind in "fV" and array.itemsize < 4
    return array.astype(np.float32) if is_narrow else array


def _described(name: str, value: Array | list[Array]) -> onnx.ValueInfoProto:
    first = value[0] if isinstance(value, list) else value
    kind = helper.np_dtype_to_tensor_dtype(first.dtype)
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, kind, None)
    return helper.make_tensor_value_info(name, kind, None)


class Function:
    def __init__(self, function: onnx.FunctionProto) -> None:
        self._function, self._sessions = function, dict[str, Any]()
        self.latency_ns = round(declared_latency_us(function.doc_string) * 1e3)

    def _session(self, feeds: Mapping[str, Any], attrs: Mapping[str, Any]) -> Any:
        function = self._function
        names = [name if name in feeds else "" for name in function.input]
        node = helper.make_node(function.name, names, function.output, domain=function.domain)
        taken = {*function.attribute, *(each.name for each in function.attribute_proto)}
        node.attribute.extend(
            helper.make_attribute(name, v, attr_type=AttributeProto.INTS if v == [] else None)
            for name, v in attrs.items()
            if name in taken
        )
        inputs = [_described(name, value) for name, value in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in function.output]
        model = helper.make_model(
            helper.make_graph([node], function.name, inputs, outputs),
            opset_imports=[*function.opset_import, helper.make_opsetid(function.domain, 1)],
            functions=[function],
            ir_version=_IR_VERSION,
        )
        try:
            return cpu_session(onnx.inliner.inline_local_functions(model).SerializeToString())
        except Exception as error:
            raise cannot_emulate(f"the ONNX function of {function.name}: {error}") from None

    def __call__(self, inputs: Sequence[Value], attrs: Mapping[str, Any]) -> list[Value]:
        if len(inputs) < len(self._function.input):
            raise RunError(f"the ONNX function of {self._function.name} takes too many inputs")
        feeds: dict[str, Any] = {
            name: list(map(_widened, value)) if isinstance(value, list) else _widened(value)
            for name, value in zip(self._function.input, inputs, strict=False)
            if value is not None
        }
        types = [(n, (v[0] if isinstance(v, list) else v).dtype.num) for n, v in feeds.items()]
        if (key := repr([types, attrs])) not in self._sessions:
            self._sessions[key] = self._session(feeds, attrs)
        try:
            return list(self._sessions[key].run(None, feeds))
        except Exception as error:
            raise cannot_emulate(f"the ONNX function of {self._function.name}: {error}") from None
