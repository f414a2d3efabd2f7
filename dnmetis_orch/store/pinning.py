"""Writing the pinned baseline: a report whose cases may come from several runs."""

from collections.abc import Sequence
from pathlib import Path

from dnmetis_orch.base.files import write_atomically
from dnmetis_orch.case_inputs import inputs_of
from dnmetis_orch.report.views import as_json
from dnmetis_orch.results import CaseResult, Narrowing, Report, worst
from dnmetis_orch.store.baselines import read_report

# Of no use to a later run, and they would churn in git.
_DROPPED = ("trends", "depends_on", "logs", "differs_from_baseline", "differs_from_last_run")


def pin(path: Path, report: Report, cases: Sequence[CaseResult]) -> None:
    """The other cases that are pinned there stay, each with the inputs of its own run."""
    earlier = read_report(path) if path.exists() else None
    # Those of a run that broke as a whole could not serve, and must not begin to.
    sources = [(earlier, earlier.cases)] if earlier and not earlier.error else []
    pinned = {
        case.name: CaseResult(
            **{key: value for key, value in case if key not in _DROPPED}
            | {"inputs": inputs_of(case, source.opps)}
        )
        for source, own in [*sources, (report, cases)]
        for case in own
    }
    whole = {
        "cases": list(pinned.values()),
        "status": worst(case.status for case in pinned.values()),
        "narrowed": Narrowing(),
        "error": None,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(
        path.resolve(), as_json(report.model_copy(update=whole)).encode(), durable=True
    )
