"""What the history has for the cases of a run."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from dnmetis_orch.case_inputs import CONDITIONS, Inputs
from dnmetis_orch.history.records import Kind, Record
from dnmetis_orch.measurements import Past

MOST_RUNS_READ = 400
_IN_A_TREND = 20


class Run(NamedTuple):
    started: str
    commit: str | None
    job: str | None


class Night(NamedTuple):
    """One case, in one run."""

    run: Run
    status: str
    inputs: Inputs
    figures: Mapping[str, Kind]
    values: "array[float]"
    drifted: list[str]
    earlier_attempts: list[str]
    is_acceptance: bool
    is_wrong: bool
    is_unproven: bool

    def value_of(self, figure: str) -> float:
        return self.values[list(self.figures).index(figure)]


def nights_by_case(records: Iterable[Record]) -> dict[str, list[Night]]:
    """A run that broke as a whole may have measured anything, and is left out."""
    nights: dict[str, list[Night]] = defaultdict(list)
    layouts: dict[object, Mapping[str, Kind]] = {}
    for record in records:
        if record.get("error") not in (None, "interrupted"):
            continue
        run, shared = (
            Run(record["started"], record.get("commit"), record.get("job")),
            record["inputs"],
        )
        figures = [layouts.setdefault(tuple(each.items()), each) for each in record["figures"]]
        for case in record["cases"]:
            own, inputs = nights[case["name"]], shared | case["inputs"]
            own.append(
                Night(
                    run,
                    case["status"],
                    own[-1].inputs if own and own[-1].inputs == inputs else inputs,  # saves memory
                    figures[case["figures"]],
                    array("d", case["values"]),
                    case.get("drifted", []),
                    case.get("earlier_attempts", []),
                    "accepts" in record,
                    case.get("is_wrong", False),
                    case.get("is_unproven", False),
                )
            )
    return nights


def _comparable(
    nights: list[Night], figure: str, inputs: Inputs, settings: Iterable[str]
) -> Iterator[Night]:
    """The latest first. `settings` are the inputs that only this figure depends on."""
    names = (*CONDITIONS, *settings)
    ours = list(map(inputs.get, names))
    for night in reversed(nights):
        if figure in night.figures and list(map(night.inputs.get, names)) == ours:
            yield night


def past_of(
    nights: list[Night], figure: str, inputs: Inputs, settings: Iterable[str], window: int
) -> Past:
    """Runs that drifted do not move the window on, or a regression would become the level."""
    held, latest = list[float](), Past()
    for night in _comparable(nights, figure, inputs, settings):
        if night.is_wrong and "timed" in night.figures[figure] and not night.is_acceptance:
            continue  # a wrong answer may come very quickly
        value, has_drifted = night.value_of(figure), figure in night.drifted
        if latest.latest is None:
            latest = Past(latest=value, was_failing=has_drifted and not night.is_acceptance)
        if night.is_acceptance or not has_drifted:
            held.insert(0, value)
        if night.is_acceptance or len(held) == window:
            return latest._replace(held=tuple(held), is_accepted=night.is_acceptance)
    return latest._replace(held=tuple(held))


def trend_of(
    nights: list[Night], figure: str, inputs: Inputs, settings: Iterable[str]
) -> list[float]:
    runs = (n for n in _comparable(nights, figure, inputs, settings) if not n.is_acceptance)
    return [night.value_of(figure) for night, _ in zip(runs, range(_IN_A_TREND), strict=False)][
        ::-1
    ]


def last_passed(nights: list[Night], inputs: Inputs) -> Inputs:
    """Its inputs then, on the same kind of device."""
    alike = (n for n in reversed(nights) if n.inputs.get("emulated") == inputs.get("emulated"))
    sound = (n for n in alike if n.is_acceptance or n.status == "passed")
    latest = min(sound, key=lambda night: night.is_unproven, default=None)
    return latest.inputs if latest else {}
