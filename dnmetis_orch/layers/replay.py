"""The reference model with its insides showing, and run from the device's own tensors."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dnmetis_orch.cann.precision import FLOAT16_MAX
from dnmetis_orch.tensors.nodes import Source
from dnmetis_orch.tensors.onnx_graph import all_nodes, is_standard, name_as_atc_does
from dnmetis_orch.tensors.onnx_inputs import read_onnx
from dnmetis_orch.tensors.ort import cpu_session
from dnmetis_orch.tensors.spec import Array


def in_float16(array: Array) -> Array:
    """Rounded, but in its own type, and without overflow."""
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        return np.where(abs(array) > FLOAT16_MAX, array, array.astype(np.float16))


class Replay:
    def __init__(self, reference: Path, source: Path | None) -> None:
        """`source` is the ONNX model that was compiled, where we have it."""
        self._model = onnx.load(reference, format="protobuf")
        self.source = read_onnx(source).graph if source else self._model.graph
        for graph in (self._model.graph, self.source):
            name_as_atc_does(graph)
        self.tensors = dict(self._matches())

    def _matches(self) -> Mapping[Source, str]:
        """The reference's tensor for each output of the source's nodes, where it has one."""
        graph = self._model.graph
        makers = {name: node for node in graph.node for name in node.output}
        namesakes = {node.name: node for node in graph.node}
        # What a like node takes in the same place, or the same output of the whole.
        by_use = {o.name: t.name for o, t in zip(self.source.output, graph.output, strict=False)}
        by_use |= {value.name: value.name for value in graph.output if value.name in by_use}
        for node in self.source.node:
            if (twin := namesakes.get(node.name)) and twin.op_type == node.op_type:
                by_use = dict(zip(node.input, twin.input, strict=False)) | by_use
        found = {}
        for node in self.source.node:
            twin = namesakes.get(node.name)
            for position, name in enumerate(node.output):
                by_node = twin.output[position] if twin and position < len(twin.output) else None
                for tensor in (t for t in (name, by_use.get(name), by_node) if t and t in makers):
                    # Two exports may give one name to different things.
                    if not is_standard(node) or makers[tensor].op_type == node.op_type:
                        found[node.name, position] = tensor
                        break
        return found

    def run(
        self,
        feeds: Mapping[str, Array],
        wanted: Collection[str],
        given: Mapping[str, Array] | None = None,
        *,
        rounded: bool = False,
    ) -> dict[str, Array]:
        """Whatever takes a `given` tensor gets that, so no node inherits another's error."""
        model, given = onnx.ModelProto(), given or {}
        model.CopyFrom(self._model)
        graph = model.graph
        for node in all_nodes(graph):
            node.input[:] = [f"{name}/given" if name in given else name for name in node.input]
        feeds = {**feeds, **{f"{name}/given": array for name, array in given.items()}}
        for field in (graph.input, graph.output, graph.value_info):
            del field[:]
        graph.input.extend(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
            for name, array in feeds.items()
        )
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
        model.ir_version = max(model.ir_version, 4)  # before it, a weight must be an input too
        if rounded:
            feeds = {name: in_float16(array) for name, array in feeds.items()}
            for tensor in graph.initializer:
                weights = numpy_helper.to_array(tensor)
                if weights.size > 8:  # a few may be a Resize's scales
                    tensor.CopyFrom(numpy_helper.from_array(in_float16(weights), tensor.name))
        results = cpu_session(model.SerializeToString()).run(None, dict(feeds))
        return {n: r for n, r in zip(wanted, results, strict=True) if isinstance(r, np.ndarray)}
