"""One case, from its model file to its verdict."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from dnmetis_orch import __version__
from dnmetis_orch.base.digests import digest_of
from dnmetis_orch.base.errors import DnmetisError, RunError, explain, some
from dnmetis_orch.base.locks import Lock
from dnmetis_orch.base.process import Children
from dnmetis_orch.base.progress import log
from dnmetis_orch.cann.om import read_om
from dnmetis_orch.emulator.toolkit import CANNOT_EMULATE
from dnmetis_orch.judge.case import (
    SetAside,
    is_settled,
    live_standard,
    pinned_standard,
    record_evidence,
)
from dnmetis_orch.judge.evidence import Evidence
from dnmetis_orch.judge.operators import judge_operators
from dnmetis_orch.judge.speed import PHASES
from dnmetis_orch.judge.targets import Standard
from dnmetis_orch.measure.choice import prepare_acl_json
from dnmetis_orch.measure.job import Job
from dnmetis_orch.measure.sampling import Side, sample_alone, sample_in_turns
from dnmetis_orch.measure.worker import start_worker
from dnmetis_orch.report.files import make_case_folder
from dnmetis_orch.results import CaseResult, worst
from dnmetis_orch.scenario.cases import Case
from dnmetis_orch.stages.convert import Converted, Converter
from dnmetis_orch.stages.export import check_compiled, export, withdraw_export
from dnmetis_orch.stages.findings import (
    changed_predictions,
    conditions_of,
    weigh_origin,
    worst_samples,
)
from dnmetis_orch.stages.settings import Settings
from dnmetis_orch.stages.site import Packages, Site
from dnmetis_orch.stages.workload import Workload


@dataclass(frozen=True)
class Run:
    """What all the cases of one `apply` share."""

    site: Site
    workload: Workload
    settings: Settings
    base: Path
    out: Path
    children: Children


class CaseRun:
    """`result` is an error until the case has run to its end."""

    def __init__(self, case: Case, run: Run, result: CaseResult) -> None:
        self.case, self.result, self._run = case, result, run
        self.folder = run.out / case.name
        self._index = run.workload.indexes.get(case.model.dataset or "")
        self._models: list[tuple[Path, Packages | None]] = []  # ours, then the baseline's
        result.emulated = run.site.emulated and case.backend.is_acl
        result.host, result.dnmetis_version = os.uname().nodename, __version__
        if case.backend.is_acl:
            result.cann_version = run.site.toolkit.version if run.site.toolkit else None
            result.soc = case.soc or next(iter(run.site.socs), None)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Whatever goes wrong inside ends this case, and no other."""
        started = time.monotonic()
        try:
            yield
        except (DnmetisError, OSError) as error:
            self._models = []
            message = explain(error)
            beyond = next((line for line in message.splitlines() if CANNOT_EMULATE in line), None)
            if beyond and self.result.emulated:
                self.result.inconclusive.append(
                    f"not run: {beyond.partition(CANNOT_EMULATE)[2].lstrip(': ')}"
                )
                self._conclude()
            else:
                self.result.status, self.result.error = "error", message
        finally:
            self.result.seconds += time.monotonic() - started

    @property
    def is_ready(self) -> bool:
        return bool(self._models)

    def _conclude(self, *statuses: str) -> None:
        result = self.result
        doubts = ["inconclusive"] * len(result.inconclusive)
        result.status = worst([*statuses, *doubts, *(target.status for target in result.targets)])
        result.error = None

    def prepare(self) -> None:
        """Converts the model where it needs that, and judges what its file can tell."""
        case, site, result = self.case, self._run.site, self.result
        make_case_folder(self.folder)
        if case.backend.is_acl and not self._run.settings.convert_only and not self._fits_device():
            return
        model, exported = case.model.path, self._run.out / "models" / f"{case.name}.om"
        if self._run.settings.convert_only and case.needs_conversion:
            withdraw_export(exported)
        if case.needs_conversion and site.packages:
            converted = self._convert(site.packages, "atc.log")
            model, result.conversion = converted.om, converted.record
            result.converted = converted.fresh
            result.targets = judge_operators(
                case.model.expect_operators, converted.record, read_om(model).op_types
            )
        elif case.backend.is_acl:
            result.conversion, op_types = check_compiled(model)
            result.targets = judge_operators(
                case.model.expect_operators, result.conversion, op_types
            )
            weigh_origin(model, result, site)
        placed = [each for packages in site.package_sets for each in packages.survey.placed]
        if kept := [p.installed.vendor for p in placed if not p.installed.matches_package]:
            result.inconclusive.append(
                f"if_exists: keep left other contents than the package's in {some(kept)}"
            )

        if self._run.settings.convert_only:
            if case.needs_conversion and result.conversion:
                export(model, result.conversion, exported)
            self._conclude("converted")
            return
        self._models = [(model, site.packages)]
        if site.baseline and case.needs_conversion:
            self._models.append((self._convert_baseline(site.baseline), site.baseline))

    def _convert(self, packages: Packages, log_name: str) -> Converted:
        converter = Converter(self.case, self._run.site, packages, self._run.base)
        return converter.convert(self.folder / log_name, self._run.children)

    def _convert_baseline(self, packages: Packages) -> Path:
        try:
            converted = self._convert(packages, "baseline-atc.log")
        except RunError as error:
            raise RunError(f"under the baseline's packages: {error}") from None
        if self.result.conversion and converted.record.key == self.result.conversion.key:
            self.result.notes.append("the baseline's packages are the same as the scenario's")
        return converted.om

    def _fits_device(self) -> bool:
        site, wanted = self._run.site, self.case.soc
        if not wanted or not site.devices.soc or wanted == site.devices.soc:
            return True
        if len(site.socs) > 1:
            self.result.inconclusive.append(
                f"not run: this host has {site.devices.soc}, not {wanted}"
            )
            self._conclude()
            return False
        # CANN compares architectures, not names, so the load decides.
        self.result.notes.append(f"toolkit.soc is {wanted}, but the device is {site.devices.soc}")
        self.result.soc = site.devices.soc
        return True

    def measure(self, device: int, lock: Lock) -> None:
        case, run = self.case, self._run
        log.info("measuring %s", case.name)
        self.result.device = device
        self.result.notes += prepare_acl_json(case.backend, run.base)
        level = os.environ.get("ASCEND_GLOBAL_LOG_LEVEL")
        if case.backend.is_acl and level in ("0", "1"):
            self.result.notes.append(f"ASCEND_GLOBAL_LOG_LEVEL={level} distorts timings")
        libraries = run.site.toolkit.libraries if run.site.toolkit else ()
        job = Job(case, case.model.path, device, libraries, self._index, self.folder)
        deadline, started = time.monotonic() + case.model.timeout, time.time()
        with ExitStack() as workers:
            sides: list[Side] = []
            for model, packages in self._models:
                environment = packages.survey.environment.applied_to() if packages else os.environ
                own = replace(job, model=model, is_baseline=bool(sides))
                worker = workers.enter_context(
                    start_worker(
                        own, environment, run.base, deadline, run.children, [lock.descriptor]
                    )
                )
                sides.append((worker, worker.call("accuracy")))
            if not run.settings.no_speed:
                self._time(sides)
        self.result.on_device = (started, time.time())
        self._judge(*(evidence for _, evidence in sides))

    def _time(self, sides: list[Side]) -> None:
        if (performance := self.case.model.performance) is None:
            return
        ours, baseline = sides[0][1], sides[1][1] if len(sides) > 1 else None
        for phase in PHASES:
            # A rehearsal's speed targets are inconclusive however long it samples.
            settled = (
                (lambda: True)
                if self._run.settings.emulate
                else partial(is_settled, self.case, phase, ours, baseline)
            )
            if baseline:
                sample_in_turns(phase, sides, performance, settled)
            else:
                sample_alone(phase, sides[0], performance, settled)
        arrays = {
            f"{prefix}{phase}_ns": np.concatenate(rounds)
            for prefix, (_, evidence) in zip(("", "baseline_"), sides, strict=False)
            for phase, rounds in evidence.timings.rounds.items()
        }
        np.savez(self.folder / "timings.npz", **arrays)  # type: ignore[arg-type]

    def _judge(self, ours: Evidence, baseline: Evidence | None = None) -> None:
        result, settings, pinned = self.result, self._run.settings, self._run.workload.pinned
        result.batch, result.library, result.outputs = (
            ours.batch,
            ours.library,
            ours.outputs,
        )
        result.samples = ours.samples if self._index else 0
        generated = [self.case.model.fill, ours.input_shapes]
        result.dataset_digest = self._index.digest if self._index else digest_of(generated)
        result.conditions = conditions_of(self.case)
        standard = pinned_standard(result, pinned) if pinned else Standard({})
        if baseline:
            standard = live_standard(baseline)
        changed = changed_predictions(ours, baseline, self._index)
        result.changed_predictions = list(changed)
        result.worst_samples = worst_samples(ours, changed, self._index)
        speed: SetAside | None = None
        if settings.no_speed:
            speed = "skipped", "left out by --no-speed"
        elif settings.emulate:
            speed = (
                "inconclusive",
                "the emulator does not model NPU speed; --no-speed leaves it out",
            )
        record_evidence(result, self.case, ours, standard, speed)
        self._conclude()
