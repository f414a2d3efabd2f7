"""Telling a cause from its consequences: each node is judged on the inputs that it really had."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.base.errors import RunError, some
from dnmetis_orch.cann.dump import Dumped, NodeDump, file_safe
from dnmetis_orch.cann.precision import FLOAT16_MAX
from dnmetis_orch.layers.replay import Replay
from dnmetis_orch.results import Divergence, LayerError
from dnmetis_orch.tensors.compare import compare
from dnmetis_orch.tensors.nodes import Node
from dnmetis_orch.tensors.spec import Array, is_float

# What a node's own arithmetic may lose, as a share of its values and of the largest of them.
_ROUNDING = {"bfloat16": 2**-5, "float16": 2**-8, "float32": 2**-14}
_SENSITIVITIES = 4  # times what rounding its inputs and weights does to the reference
_INPUT_MATCHES_WITHIN = 0.02
_EXACT = _core.Limits(0, 0)


class Layer(NamedTuple):
    """One output of one node, in the reference's shape and type."""

    node: Node
    dump: NodeDump
    position: int
    tensor: str
    value: Array

    @property
    def narrowest(self) -> str:
        """The cube, whose layouts are private, multiplies in float16 or little more."""
        dumped: list[Dumped] = self.dump.inputs + self.dump.outputs
        held = {each.stored.dtype.name for each in dumped if each.stored is not None}
        held |= {"float16" for each in dumped if each.is_private}
        return next((name for name in _ROUNDING if name in held), "float32")


class Blame(NamedTuple):
    divergence: Divergence
    layer: Layer
    expected: Array
    atol: float
    rtol: float


def _layers(
    nodes: list[Node], dumps: list[NodeDump], replay: Replay, reference: Mapping[str, Array]
) -> Iterator[Layer]:
    """In running order. An inserted node stands in only for an output that cannot be read."""
    by_name, taken = {file_safe(dump.node): dump for dump in dumps}, set()
    makers = {source: n for n in nodes if not n.is_inserted for source in n.stands_for}
    for node in nodes:
        if (dump := by_name.get(file_safe(node.name))) is None:
            continue
        for position, (dumped, stated) in enumerate(
            zip(dump.outputs, node.stands_for, strict=False)
        ):
            source = dumped.origin or stated
            tensor = replay.tensors.get(source, "")
            if tensor in taken or tensor not in reference:
                continue
            like = reference[tensor]
            if (value := dumped.plain(like.shape)) is not None and value.size == like.size:
                taken.add(tensor)
                value = value.reshape(like.shape).astype(like.dtype)
                yield Layer(makers.get(source, node), dump, position, tensor, value)


def _relative_error(actual: Array, expected: Array) -> float | None:
    found = compare(actual, expected, _EXACT)
    error = found.error.value / (found.peak or 1)
    return None if found.unexpected or not math.isfinite(error) else error


def _peak(array: Array) -> float:
    return compare(array, array, _EXACT).peak if is_float(array.dtype) else 0


def _unseen_before(node: Node, nodes: list[Node], seen: set[str]) -> tuple[list[Node], set[str]]:
    """The nodes that feed it and could not be compared, and the compared ones that feed those."""
    by_name, pending, unseen, edge = {n.name: n for n in nodes}, list(node.inputs), {}, set()
    while pending:
        if (name := pending.pop()) in seen:
            edge.add(name)
        elif name in by_name and name not in unseen:
            unseen[name] = by_name[name]
            pending += by_name[name].inputs
    return [n for n in unseen.values() if n.origin != "unknown" and not n.is_inserted], edge


class Inquiry:
    def __init__(
        self, nodes: list[Node], dumps: list[NodeDump], replay: Replay, feeds: Mapping[str, Array]
    ) -> None:
        self._nodes, self._replay, self._feeds = nodes, replay, feeds
        self._reference = replay.run(feeds, dict.fromkeys(replay.tensors.values()))
        self._layers = list(_layers(nodes, dumps, replay, self._reference))
        if not self._layers:
            raise RunError(f"none of the {len(dumps)} dumped nodes has a like in the reference")
        given = {layer.tensor: layer.value for layer in self._layers}
        self._local = replay.run(feeds, given, given)
        self._rounded = replay.run(feeds, given, given, rounded=True)
        self.errors = [
            LayerError(
                node=layer.node.name,
                op_type=layer.node.op_type,
                error=_relative_error(layer.value, self._reference[layer.tensor]),
                own_error=_relative_error(layer.value, self._local[layer.tensor]),
            )
            for layer in self._layers
            if self._local[layer.tensor].shape == layer.value.shape
        ]

    def _tolerance(self, layer: Layer) -> tuple[float, float]:
        local, rounded = self._local[layer.tensor], self._rounded[layer.tensor]
        is_narrow = layer.narrowest != "float32"
        if not is_float(local.dtype):  # an ArgMax or a comparison may tip over by rounding alone
            return (math.inf if is_narrow and not np.array_equal(local, rounded) else 0), 0
        share = _ROUNDING[layer.narrowest]
        moved = compare(rounded, local, _EXACT).error.value if rounded.shape == local.shape else 0
        sensitivity = _SENSITIVITIES * moved * share / _ROUNDING["float16"]
        peak = min(_peak(local), FLOAT16_MAX) if layer.narrowest == "float16" else _peak(local)
        return share * peak + sensitivity, share

    def _beyond_float16(self, most: float) -> dict[str, float]:
        """The source's nodes that take or give more, with how much."""
        graph, tensors = self._replay.source, self._replay.tensors
        values = {
            name: self._reference[tensors[node.name, position]]
            for node in graph.node
            for position, name in enumerate(node.output)
            if tensors.get((node.name, position)) in self._reference
        }
        peaks = {name: _peak(array) for name, array in (values | dict(self._feeds)).items()}
        largest = {
            node.name: max(peaks.get(name, 0) for name in (*node.input, *node.output))
            for node in graph.node
            if node.op_type != "Constant"
        }
        return {name: peak for name, peak in largest.items() if peak > most}

    def _blame(self, layer: Layer, wrong: int, others: int) -> Divergence:
        errors = {each.node: each.error for each in self.errors}
        unseen, edge = _unseen_before(layer.node, self._nodes, set(errors))
        custom = [node for node in (*unseen, layer.node) if node.origin == "custom"]
        node = custom[0] if len(custom) == 1 else layer.node
        inherited = [math.inf if (error := errors[name]) is None else error for name in edge]
        premise = (
            "input matches"
            if max(inherited, default=0) < _INPUT_MATCHES_WITHIN
            else "on its own input"
        )
        message = f"{node}: {premise}, {wrong} of {layer.value.size} outputs wrong"
        if unseen:
            span = some((each.name for each in (*unseen, layer.node) if each is not node), 3)
            message += f"; or else {span}, as the reference has no tensor between them"
        overflowing, keep_dtype = self._beyond_float16(FLOAT16_MAX), []
        own = (name for n in (*unseen, layer.node) for name in (n.name, *n.members))
        peak = max((overflowing.get(name, 0) for name in own), default=0)
        if peak and layer.narrowest == "float16":
            message += f"; float16 overflow: it meets {peak:.3g}, past {FLOAT16_MAX:,}"
            keep_dtype = list(self._beyond_float16(FLOAT16_MAX / 4))  # other samples go further
        if others:
            message += f"; {others} later node{'s' * (others > 1)} too"
        return Divergence(
            node=node.name,
            op_type=node.op_type,
            vendor=node.provider,
            message=message,
            keep_dtype=keep_dtype,
        )

    def first_wrong(self) -> Blame | None:
        guilty = []
        for layer in self._layers:
            expected, (atol, rtol) = self._local[layer.tensor], self._tolerance(layer)
            if expected.shape == layer.value.shape:
                found = compare(layer.value, expected, _core.Limits(atol, rtol))
                if wrong := found.mismatched + found.unexpected:
                    guilty.append((layer, wrong, atol, rtol))
        if not guilty:
            return None
        layer, wrong, atol, rtol = guilty[0]
        others = len({each.node.name for each, *_ in guilty}) - 1
        divergence = self._blame(layer, wrong, others)
        return Blame(divergence, layer, self._local[layer.tensor], atol, rtol)
