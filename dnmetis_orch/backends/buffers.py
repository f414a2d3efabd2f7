"""One request's buffers as arrays, run so that nothing can go unwritten."""

from collections.abc import Callable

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

    def is_untouched(self) -> bool:
        return all(_filled_with(output, POISON).all() for output in self.outputs())

    def check_written(
        self, outputs: list[Array], run_again: Callable[[int], None] | None = None
    ) -> list[str]:
        """Notes on a run on poisoned buffers. Another run settles what still looks like poison."""
        if not any(_POISON_BYTE * output.itemsize in output.tobytes() for output in outputs):
            return []
        suspect = [_filled_with(output, POISON) for output in outputs]
        if not any(mask.any() for mask in suspect):
            return []
        (run_again or self.request.run)(_SECOND_POISON)
        notes = []
        for spec, mask, again in zip(self._output_specs, suspect, self.outputs(), strict=True):
            unwritten = (
                mask & _filled_with(again, _SECOND_POISON) if again.size == mask.size else mask
            )
            if mask.size and unwritten.all():
                raise RunError(f'the model ran, but never wrote its output "{spec.name}"')
            # A few bytes could be the poison's by chance, in a model that draws at random.
            is_late = again.size == mask.size and not _filled_with(again, POISON).any()
            if is_late and mask.all() and again.nbytes >= 4:
                raise RunError(
                    f'the model wrote its output "{spec.name}" only when it was run again'
                )
            if unwritten.any():
                notes.append(f'the model leaves part of its output "{spec.name}" unwritten')
        return notes


def _filled_with(output: Array, byte: int) -> Array:
    width = min(output.itemsize, 8)
    words = output.reshape(-1).view(f"u{width}")[:: output.itemsize // width]
    mask: Array = words == int.from_bytes(bytes([byte]) * width, "little")
    return mask
