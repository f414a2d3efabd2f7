"""What a case's result says beyond its figures."""

from pathlib import Path

from dnmetis_orch.base.digests import digest_of, hash_path
from dnmetis_orch.base.errors import some
from dnmetis_orch.cann.om import read_om
from dnmetis_orch.data.index import Index
from dnmetis_orch.judge.evidence import Evidence
from dnmetis_orch.results import CaseResult, WorstSample
from dnmetis_orch.scenario.cases import Case
from dnmetis_orch.scenario.datasets import ImageDataset
from dnmetis_orch.stages.site import Site

_MOST_SHOWN = 12


def conditions_of(case: Case) -> dict[str, str]:
    """By the source of the metrics that each bears on, and free of this host's paths."""
    model, reference = case.model, case.model.reference
    options = {key: key == "acl_json" or value for key, value in case.backend.options.items()}
    settings: dict[str, object] = {"backend": options, "labels": [model.label_offset, model.output]}
    if model.performance:
        settings["throughput"] = model.performance.streams
    if reference and (source := reference.model or reference.outputs):
        settings["reference"] = [
            hash_path(source),
            reference.model_dump(exclude={"model", "outputs"}),
        ]
    if model.metric:
        settings["user"] = [model.metric.call.rpartition("/")[2], model.metric.options]
    return {source: digest_of(value)[:16] for source, value in settings.items()}


def changed_predictions(
    ours: Evidence, baseline: Evidence | None, index: Index | None
) -> dict[str, str]:
    """How each sample's top class differs from the live baseline's, where it does."""
    if baseline is None or index is None:
        return {}
    return {
        name: f"predicted {new}, and {old} under the baseline"
        for name, new, old in zip(index.names, ours.predictions, baseline.predictions, strict=False)
        if new != old
    }


def worst_samples(
    ours: Evidence, changed: dict[str, str], index: Index | None
) -> list[WorstSample]:
    if index is None:
        return []
    reasons: dict[str, str] = {}
    for output in ours.agreement.outputs if ours.agreement else ():
        for error, name in output.worst if output.mismatched else ():
            reasons.setdefault(name, f"{output.name} is off by {error:.3g}")
    for name, why in list(changed.items())[: _MOST_SHOWN // 2]:
        reasons.setdefault(name, why)
    for _, name, why in sorted(ours.misses, reverse=True):
        reasons.setdefault(name, why)
    folder = index.spec.path if isinstance(index.spec, ImageDataset) else None
    shown = list(reasons.items())[:_MOST_SHOWN]
    return [
        WorstSample(sample=name, why=why, image=str(folder / name) if folder else None)
        for name, why in shown
    ]


def weigh_origin(model: Path, result: CaseResult, site: Site) -> None:
    """For an `.om` made elsewhere: how what went into it differs from what is here."""
    record, placed = result.conversion, site.packages.survey.placed if site.packages else []
    declared = [(each.installed.vendor, each.installed.digest) for each in placed]
    soc = record.soc if record else None
    if record is None and model.suffix.lower() == ".om":
        soc = read_om(model).soc
    if soc and result.soc and soc != result.soc:
        result.notes.append(f"{model.name} was converted for {soc}, and runs on {result.soc}")
    if record and record.cann_version != result.cann_version:
        result.notes.append(f"{model.name} was converted with CANN {record.cann_version}")
    if declared and record is None:
        result.notes.append(
            f"{model.name} keeps the kernels it was converted with, whatever opps installs"
        )
    elif record and record.vendors and not declared:
        built_with = some(vendor for vendor, _ in record.vendors)
        result.notes.append(f"{model.name} was converted with {built_with}; opps declares none")
    elif record and record.vendors[: record.declared] != declared:
        result.inconclusive.append(
            f"{model.name} was converted with other packages, or in another order, than opps "
            "declares; export it again"
        )
