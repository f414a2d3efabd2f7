"""A pool's batches as requests that are ready to time, and the check of what they gave."""

import itertools

from dnmetis_orch import _core
from dnmetis_orch.backends.buffers import POISON, Buffers
from dnmetis_orch.base.errors import RunError
from dnmetis_orch.probes.pool import Kept
from dnmetis_orch.tensors.agreement import OutputAgreement
from dnmetis_orch.tensors.tolerance import Tolerances

_MOST_SHAPES_PRIMED = 32


class Lane:
    """One session's requests. Between rounds, their outputs hold only poison."""

    def __init__(self, session: _core.Session, batches: list[Kept]) -> None:
        self._slots = session.slots
        # Each slot needs a request of its own. Whole repeats keep the shapes mixed as they were.
        self._kept = batches * -(-max(session.slots, 1) // len(batches))
        self._buffers = [Buffers(session, list(kept.shapes)) for kept in self._kept]
        for buffers, kept in zip(self._buffers, self._kept, strict=True):
            for target, array in zip(buffers.inputs, kept.inputs, strict=True):
                target[...] = array
            buffers.request.poison_host(POISON)
        self._requests = [buffers.request for buffers in self._buffers]

    @property
    def size(self) -> int:
        return len(self._requests)

    def prime(self) -> None:
        """Runs each shape once, since a session's first call on one can take seconds."""
        firsts = {kept.shapes: position for position, kept in enumerate(self._kept)}
        chosen = list(firsts.values())[:_MOST_SHAPES_PRIMED]
        others = (position for position in range(len(self._kept)) if position not in chosen)
        padding = itertools.islice(others, max(0, self._slots - len(chosen)))
        requests = [self._requests[position] for position in (*chosen, *padding)]
        _core.time_throughput([requests], len(chosen), 0)
        for request in requests:
            request.poison_host(POISON)

    def requests_from(self, start: int) -> list[_core.Request]:
        """For a round that goes on where the last one stopped."""
        start %= len(self._requests)
        self._buffers[start].poison()
        return self._requests[start:] + self._requests[:start]

    def check(self, start: int, ran: int, tolerances: list[Tolerances], phase: str) -> None:
        """That these requests gave what the pass over the dataset gave."""
        size = len(self._kept)
        for position in (run % size for run in range(start, start + min(ran, size))):
            kept, buffers = self._kept[position], self._buffers[position]
            for own, timed, first in zip(tolerances, buffers.outputs(), kept.outputs, strict=True):
                if timed.shape == first.shape and timed.tobytes() == first.tobytes():
                    continue
                output = OutputAgreement(own)
                output.add(kept.name, timed, first)
                output.finish()
                if output.mismatched:
                    raise RunError(
                        f"the {phase} phase gave other results than the accuracy run, so its "
                        f"timings mean nothing: {output.describe()}"
                    )
            buffers.request.poison_host(POISON)
