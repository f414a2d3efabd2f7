"""One operator on one device, inside a worker."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from dnmetis_orch.ascendc.failures import Lacking, SourceError
from dnmetis_orch.ascendc.line_counts import Lines, forget_lines, lines_run
from dnmetis_orch.ascendc.observation import Observation
from dnmetis_orch.ascendc.watch import Watch, watching
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.host import host_memory
from dnmetis_orch.base.processes.worker_main import Channel
from dnmetis_orch.cann.soc import saturates
from dnmetis_orch.cases.user_code.hook import shared_hook
from dnmetis_orch.operators.aiming.inference import contradiction, infers_no_broadcast
from dnmetis_orch.operators.aiming.probe import TilingProbe
from dnmetis_orch.operators.aiming.search import aimed_trials
from dnmetis_orch.operators.checks import findings
from dnmetis_orch.operators.checks.evidence import evidence_of, is_trivial
from dnmetis_orch.operators.checks.findings import Fault
from dnmetis_orch.operators.checks.golden import Undefined
from dnmetis_orch.operators.checks.in_source import InSource
from dnmetis_orch.operators.checks.judging import Judge
from dnmetis_orch.operators.checks.no_golden import InferredShapes, Known
from dnmetis_orch.operators.checks.outcome import Evidence, Outcome
from dnmetis_orch.operators.preparing import NotForIt, Prepared, Preparer
from dnmetis_orch.operators.routes.arena import POISONS, Poison
from dnmetis_orch.operators.routes.launch import Call, Caller, Launch, LibraryError, Refused
from dnmetis_orch.operators.routes.route import Route
from dnmetis_orch.operators.trials.space import Space, Trial
from dnmetis_orch.operators.trials.values import make_inputs
from dnmetis_orch.tensors.arrays import write_npy
from dnmetis_orch.tensors.spec import Array, dtype_of

_COPIES = 6  # of a trial's inputs and outputs, that the worker holds at once

_NO_BROADCAST = "its own shape inference does not broadcast; if it does, give inputs such shapes"


class KernelFault(Exception):
    """After which the device is not to be trusted."""


@dataclass
class _Seen:
    """In a trial, beside its faults."""

    evidence: dict[str, Evidence] = field(default_factory=dict)
    padded: list[str] = field(default_factory=list)
    source: Observation = field(default_factory=Observation)  # of its last launch
    first_ended: float = 0  # its first launch
    has_undefined_values: bool = False


class OperatorBench:
    def __init__(
        self, route: Route, libraries: Sequence[Path], number: int, soc: str, channel: Channel
    ) -> None:
        self.arena = route.open_memory(libraries, number, soc, channel.activity())
        self.device = self.arena.device
        self._route, self._soc = route, soc
        self._tiling: TilingProbe | None = None
        self._caller: Caller | None = None
        self._kept: Prepared | None = None
        self.timing = ExitStack()  # holds what `timer` launches
        self.timer: Any = None

    def open(self, space: Space, vendor: Path) -> tuple[str, bool]:
        """For the trials that follow. Returns what serves them, or why nothing does and False."""
        self.timing.close()
        space = replace(space, saturates=saturates(self._soc))
        self._space, self._vendor, self._kept = space, vendor, None
        with watching(Watch((), self.device.blame)):
            self._shapes = None if space.golden else InferredShapes(space, self._probe())
        self._preparer = Preparer(space, self.device.blame, self._shapes)
        self._judge = Judge(self._preparer)
        forget_lines()
        for _, reference in space.users_functions:
            shared_hook(reference).forget_calls()
        try:
            with watching(Watch((), self.device.blame)):
                self._caller = self._caller or self._route.connect(
                    self.device, space.declaration, vendor
                )
        except LibraryError as error:
            return str(error), False
        return self._caller.library, True

    def files_read(self) -> dict[str, dict[str, str]]:
        """By now, and by the golden function or else the generators."""
        found: dict[str, dict[str, str]] = {"golden": {}, "generator": {}}
        for owner, reference in self._space.users_functions:
            found[owner] |= shared_hook(reference).files_read()
        return found

    def prepare(self, trial: Trial) -> Prepared:
        sizes = (dtype_of(plan.dtype).itemsize for plan in self._space.inputs)
        needed = _COPIES * self._space.elements(trial) * max(sizes, default=0)
        if needed > (memory := host_memory()):
            raise NotForIt(
                f"it needs {needed >> 30:,} GiB of memory, and this host has {memory >> 30}"
            )
        try:
            return self._preparer.prepare(trial)
        except MemoryError as error:
            raise NotForIt(f"there is not enough memory: {error}") from None

    def is_wrong(self, prepared: Prepared, written: list[Array]) -> str | None:
        """The name of an output that is."""
        for (region, expected), actual in zip(prepared.expected, written, strict=True):
            if self._judge.plan_of(prepared, region).check:
                if self._judge.objection(prepared, region, written):
                    return region.name
            elif self._judge.judge(prepared, region, actual, expected).is_wrong:
                return region.name
        return None

    def _probe(self) -> TilingProbe:
        """Raises `Lacking`."""
        if not self._tiling:
            self._tiling = TilingProbe(self._vendor, self._space.declaration.op_type, self._soc)
        return self._tiling

    def why_not(self, kind: str, trials: Sequence[Trial], *, is_real: bool) -> str | None:
        """Why these trials would test what it never promised. `is_real`: no stand-in runs."""
        assert self._caller is not None
        if kind == "strided":
            return self._caller.takes_no_views
        if kind == "broadcast" and is_real:
            with suppress(Lacking), watching(Watch((), self.device.blame)):
                if infers_no_broadcast(self._probe(), self._preparer, trials):
                    return _NO_BROADCAST
        return None

    def what_is_known(self, trial: Trial, *, are_stated: bool) -> Known:
        """Of an operator with no golden function."""
        assert self._shapes is not None
        with watching(Watch((), self.device.blame)):
            return self._shapes.what_is_known(trial, are_stated=are_stated)

    def inference_remark(self, trial: Trial) -> str | None:
        with suppress(Lacking, InputError), watching(Watch((), self.device.blame)):
            return contradiction(self._probe(), self._preparer.prepare(trial).call)
        return None

    def aimed_trials(self, sized: Sequence[Trial], reached: set[int]) -> list[Trial] | str:
        """On both sides of where the tiling changes; or why the tiling function cannot be asked."""
        try:
            with watching(Watch((), self.device.blame)):
                return aimed_trials(self._probe(), self._preparer, sized, reached)
        except Lacking as error:
            return error.reason

    def lines(self) -> Lines | None:
        """Of the kernel's source, since the case began."""
        return lines_run()

    def shapes_to_build(self, trials: Sequence[Trial]) -> dict[str, Any]:
        """A trial that the golden function refuses is reported when it runs."""
        found: dict[str, Any] = {}
        for trial in trials:
            with suppress(InputError):
                found |= self._route.describe(self.prepare(trial).call)
        return found

    def load(self, built: Any) -> None:
        assert self._caller is not None
        self._caller.load(built)

    def bind(self, call: Call, *, repeatable: bool = False) -> Any:
        assert self._caller is not None
        return self._caller.bind(call, repeatable=repeatable)

    def synchronize(self, launch: Launch, code: int) -> None:
        """`code` is the launch's."""
        name, device = launch.name, self.device
        if not code:
            device.blame(name := "aclrtSynchronizeStream")
            code = device.synchronize()
        if code:
            raise KernelFault(device.failure(name, code))

    def _launch(self, call: Call, poison: Poison, watch: Watch) -> Observation:
        self.arena.send(poison)
        with watching(watch), self.bind(call) as launch:
            workspace = self.arena.workspace(launch.workspace or 0, poison)
            self.device.blame(launch.name)
            self.synchronize(
                launch, launch.function(*launch.arguments_with(workspace), self.device.stream)
            )
            self._shapes_given = launch.shapes()
        return watch.observations.pop() if watch.observations else Observation()

    def _compare(
        self, prepared: Prepared, runs: list[list[Array]], source: InSource, seen: _Seen
    ) -> Iterator[Fault]:
        judge, is_deterministic = self._judge, self._space.deterministic
        for (region, expected), first, second in zip(
            prepared.expected, runs[0], runs[-1], strict=True
        ):
            if self._shapes:
                check, is_wrong, shown = None, True, Evidence(False, False, False)
            elif judge.plan_of(prepared, region).check:
                said = (
                    judge.objection(prepared, region, run) for run in runs[: 2 - is_deterministic]
                )
                if objection := next(filter(None, said), None):
                    yield Fault("wrong_value", objection)
                check, is_wrong = None, bool(objection)
                shown = Evidence(judge.rejects_zeros(prepared, region), True, False)
            else:
                found = judge.judge(prepared, region, first, expected)
                shown = evidence_of(region, expected, found)
                if not (is_deterministic or found.is_wrong):
                    found = judge.judge(prepared, region, second, expected)
                check, expected, is_wrong = found.check, found.expected, found.is_wrong
            if prepared.trial.is_listed and not any(array.size for _, array in prepared.expected):
                shown = Evidence(True, True, False)  # the case is that nothing is written
            name = judge.plan_of(prepared, region).name
            seen.evidence[name] = seen.evidence.get(name, shown).joined(shown)
            if (undefined := source.undefined(region)) is not None:
                yield (cause := source.undefined_output(region, undefined))
                if cause.kind == "race":  # the values are still those of one possible order
                    undefined = None
                seen.has_undefined_values |= undefined is not None
            if is_wrong or (second is not first and first.tobytes() != second.tobytes()):
                faults = findings.in_output(
                    region.name,
                    (first, second),
                    expected,
                    check,
                    deterministic=is_deterministic,
                    in_place=region.initial is not None or region.fill is not None,
                    undefined=undefined,
                )
                yield from (source.located(fault, region.name) for fault in faults)

    def _examine(self, prepared: Prepared, watch: Watch, seen: _Seen) -> Iterator[Fault]:
        runs, shapes = list[list[Array]](), {r.name: r.shape for r in prepared.regions}
        outputs = {region.name: region.shape for region, _ in prepared.expected}
        for poison in POISONS:
            seen.source = self._launch(prepared.call, poison, watch)
            seen.first_ended = seen.first_ended or time.monotonic()
            source = InSource(prepared.call, seen.source)
            seen.padded += source.padded
            yield from source.faults()
            if seen.source.has_stopped:
                return
            yield from findings.in_shapes_given(prepared.call.outputs, self._shapes_given)
            written, strays, modified = self.arena.receive(poison)
            runs.append(written)
            for stray in strays:
                if stray.is_in_padding:
                    seen.padded.append(stray.name)
                else:
                    yield Fault("out_of_bounds", findings.stray_text(stray, outputs))
            for name, marks in modified.items():
                yield source.located(findings.modified_input(name, marks, shapes[name]), name)
            self.device.blame("comparing")
            prepared.outputs = runs[0]
            # The second launch tells faults apart, and looks for noise. The CPU has none.
            is_enough = len(runs) == 1 and (watch.used_the_source or prepared.trial.kind == "large")
            if self._shapes and any(map(findings.holds_poison, written)):
                continue
            if is_enough and not any(True for _ in self._compare(prepared, runs, source, seen)):
                return
        yield from self._compare(prepared, runs, source, seen)

    def _launch_before(self, trial: Trial, watch: Watch) -> None:
        """What it does wrong shows in trials of its own."""
        with suppress(InputError, Refused):
            prepared = self.prepare(trial)
            self.arena.lay_out(prepared.regions)
            self._launch(prepared.call, POISONS[1], watch)

    def _outcome(self, trial: Trial, seconds: float) -> tuple[Prepared, dict[str, Fault], Outcome]:
        space, faults, started = self._space, dict[str, Fault](), time.monotonic()
        poisoned = [n for n, plan in enumerate(space.outputs) if plan.initial is None]
        watch, seen, prepared = (
            Watch(poisoned, self.device.blame, seconds),
            _Seen(),
            self.prepare(trial),
        )
        try:
            if trial.after:
                self._launch_before(trial.after, watch)
            self.arena.lay_out(prepared.regions)
            for fault in self._examine(prepared, watch, seen):
                faults.setdefault(fault.kind, fault)
        except Refused as refusal:
            faults["refused"] = Fault("refused", str(refusal))
        except KernelFault as error:
            faults["crashed"] = Fault("crashed", str(error))
        # A golden function's own noise would be blamed on the kernel, or be taken for rounding.
        if ("wrong_value" in faults or prepared.was_given_slack) and trial.kind != "large":
            self.device.blame("the golden function")
            self._preparer.golden.require_repeatable(prepared.given, prepared.golden)
        key = seen.source.tiling_key
        if trial.kind == "tiling" and self._tiling and not watch.used_the_source:
            key = self._tiling.key_for(prepared.call)
        outcome = Outcome(
            {kind: fault.message for kind, fault in faults.items()},
            seen.evidence,
            prepared.left_out,
            frozenset(seen.padded),
            shapes={r.name: list(r.shape) for r in prepared.inputs} if space.make else None,
            attrs=prepared.given.attrs,
            seconds=max(0, seen.first_ended - started - watch.seconds_compiling),
            tiling_key=key,
            ran_on_the_cpu=watch.used_the_source,
            locations={kind: fault.locations for kind, fault in faults.items()},
            has_stopped=seen.source.has_stopped,
            notes=InSource(prepared.call, seen.source).notes,
            has_undefined_values=seen.has_undefined_values,
            is_unfinished=seen.source.is_unfinished,
            calls=seen.source.calls,
        )
        return prepared, faults, outcome

    def run(self, trial: Trial, seconds: float, on_the_device: int, keep: str | None) -> Outcome:
        """`seconds` are for its source on the CPU. If it fails as `keep`, its tensors stay."""
        self.device.limit_kernels_to(on_the_device)
        try:
            prepared, faults, outcome = self._outcome(trial, seconds)
        except SourceError:
            raise
        except InputError as error:
            return Outcome(users_error=str(error), is_undefined=isinstance(error, Undefined))
        if keep is None or keep not in faults:
            return outcome
        self._kept, (_, _, marks, shape, _) = prepared, faults[keep]
        if marks is None:
            return outcome
        culprits = {
            r.name: r.initial.flat[int(marks.argmax())].item()
            for plan, regions in zip(self._space.inputs, prepared.call.inputs, strict=True)
            for r in (regions if plan.is_generated and not plan.awaits_make else ())
            if r.initial is not None and r.shape == shape and r.dtype.kind != "c"
        }
        return outcome._replace(map=findings.map_of(marks), culprits=culprits)

    def has_nontrivial(self, name: str, space: Space, trial: Trial) -> bool:
        """Whether another case's golden value of this output is more than a dead kernel gives."""
        try:
            prepared = Preparer(space, self.device.blame).prepare(trial)
        except InputError:
            return False  # that case reports it
        return any(
            space.outputs[prepared.place_of(region)[0]].name == name
            and not is_trivial(region, array)
            for region, array in prepared.expected
        )

    def _write(self, arrays: Mapping[str, Any], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, array in arrays.items():
            write_npy(folder / f"{name.replace('/', '_')}.npy", np.asarray(array))

    def save_inputs(self, trial: Trial, folder: Path) -> None:
        self.device.blame("making the inputs")
        with suppress(MemoryError):
            inputs = self._preparer.input_regions(make_inputs(self._space, trial), trial)
            self._write({r.name: r.initial for regions in inputs for r in regions}, folder)

    def save(self, trial: Trial, folder: Path, *, as_kept: bool) -> None:
        """Its inputs and the golden outputs, and the kernel's if it lived to give them."""
        prepared = self._kept if as_kept and self._kept else self.prepare(trial)
        arrays = {r.name: r.initial for r in prepared.inputs}
        if not self._shapes:
            arrays |= {f"{region.name}.golden": golden for region, golden in prepared.expected}
        outputs = zip(prepared.expected, prepared.outputs, strict=False)
        self._write(
            arrays | {f"{region.name}.output": array for (region, _), array in outputs}, folder
        )

    def close(self) -> None:
        self.timing.close()
        self.arena.close()
        self.device.close()
