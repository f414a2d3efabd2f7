"""The pass over the whole dataset, which every metric scores. It also times the model's start."""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from dnmetis_orch.backends.choice import Backend
from dnmetis_orch.datasets.dataset import Dataset
from dnmetis_orch.measurements import Figure, Measurement, Readings
from dnmetis_orch.metrics.metric import Scoring
from dnmetis_orch.probes.probe import Probe
from dnmetis_orch.probes.timing import Timed

if TYPE_CHECKING:
    from dnmetis_orch.probes.bench import Bench


class Accuracy(Probe, Timed):
    source = "load"
    FIGURES = {
        "load_ms": Figure("lower", speed=True, timed_once=True),
        "first_execute_ms": Figure("lower", speed=True, timed_once=True),
        "device_memory_mb": Figure("lower", speed=True),
    }

    def identity(self) -> None:
        return None

    def why_not(
        self, figure: str, name: str | None, dataset: Dataset, backend: Backend
    ) -> str | None:
        if figure == "device_memory_mb" and backend.name == "onnxruntime" and self.performance:
            return "is not reported by onnxruntime; remove the target"
        return self.why_untimed

    def run(self, bench: "Bench") -> Readings:
        from dnmetis_orch.metrics.outputs import Saver

        job, saved = bench.job, bench.job.save_outputs
        scoring = Scoring(
            bench.inputs,
            bench.outputs,
            job.index,
            job.targets,
            job.folder,
            not job.is_baseline,
            saved,
        )
        with ExitStack() as held:
            scorers = [held.enter_context(closing(m.start(scoring))) for m in job.metrics]
            if saved and scoring.keeps_files:
                scorers.insert(
                    0, Saver(saved.path or job.folder / "outputs", saved.format, job.index)
                )
            for batch in held.enter_context(closing(bench.run_dataset())):
                for scorer in scorers:
                    scorer.update_batch(batch)
            scores = sum((scorer.result() for scorer in scorers), Readings())

        notes = list(bench.notes)
        if self.performance and not self.performance.check_outputs:
            notes.insert(0, "check_outputs is off, so timed runs were not checked")
        if self.performance and bench.kept[0].is_padded:
            notes.append(f"too few samples to fill a batch, so timing repeats {bench.kept[0].name}")
        start = [Measurement("load_ms", bench.load_ns / 1e6)]
        if bench.device_memory_bytes:
            start.append(Measurement("device_memory_mb", int(bench.device_memory_bytes) / 2**20))
        start.append(Measurement("first_execute_ms", bench.first_execute_ns / 1e6))
        return scores + Readings(tuple(start), tuple(notes))
