"""One request's buffers as arrays, run so that nothing can go unwritten."""

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.backends.loading import specs_of
from dnmetis_orch.base.errors import RunError
from dnmetis_orch.tensors.spec import Array, Shape

POISON = 0xFF  # a NaN in every float type
_POISON_BYTE = bytes([POISON])
_SECOND_POISON = 0x7F


class Buffers:
    def __init__(self, session: _core.Session, shapes: list[Shape]) -> None:
        self.request = _core.Request(session, shapes)
        self._output_specs = specs_of(session.outputs())
        self.inputs = [
            self.request.input(position).view(spec.dtype).reshape(spec.shape)
            for position, spec in enumerate(specs_of(session.inputs()))
        ]

    def poison(self) -> None:
        self.request.poison(POISON)

    def outputs(self) -> list[Array]:
        """Copies, which outlive the request."""
        results = map(self.request.output, range(len(self._output_specs)))
        return [
            np.frombuffer(raw, spec.dtype).reshape(shape)
            for (raw, shape), spec in zip(results, self._output_specs, strict=True)
        ]

    def check_written(self, outputs: list[Array]) -> list[str]:
        """Notes on a run on poisoned buffers. Another run settles what still looks like poison."""
        if not any(_POISON_BYTE * output.itemsize in output.tobytes() for output in outputs):
            return []
        suspect = [_filled_with(output, POISON) for output in outputs]
        if not any(mask.any() for mask in suspect):
            return []
        self.request.run(_SECOND_POISON)
        notes = []
        for spec, mask, again in zip(self._output_specs, suspect, self.outputs(), strict=True):
            unwritten = (
                mask & _filled_with(again, _SECOND_POISON) if again.size == mask.size else mask
            )
            if mask.size and unwritten.all():
                raise RunError(f'the model ran, but never wrote its output "{spec.name}"')
            if unwritten.any():
                notes.append(f'the model leaves part of its output "{spec.name}" unwritten')
        return notes


def _filled_with(output: Array, byte: int) -> Array:
    width = min(output.itemsize, 8)
    words = output.reshape(-1).view(f"u{width}")[:: output.itemsize // width]
    mask: Array = words == int.from_bytes(bytes([byte]) * width, "little")
    return mask
