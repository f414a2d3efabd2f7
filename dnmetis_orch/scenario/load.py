"""From a file, or plain values, to a checked scenario; or to all of its errors at once."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dnmetis_orch.base.errors import InputError, suggestion
from dnmetis_orch.base.text import read_text
from dnmetis_orch.scenario.batch_variable import (
    batches_of,
    expand_batches,
    too_long_for_its_batches,
)
from dnmetis_orch.scenario.consistency import inconsistencies, too_many_cases
from dnmetis_orch.scenario.document import (
    MOST_BYTES,
    Document,
    Problem,
    Unreadable,
    parse,
    sound_sections,
)
from dnmetis_orch.scenario.root import Origin, Scenario
from dnmetis_orch.scenario.variables import Variables
from dnmetis_orch.scenario.wording import reword


class ScenarioError(InputError):
    """`partial` holds the parts that are sound."""

    def __init__(self, message: str, partial: Scenario | None = None) -> None:
        super().__init__(message)
        self.partial = partial


def load_scenario(path: str | Path, variables: Mapping[str, str] | None = None) -> Scenario:
    """Reads and checks a scenario file. `variables` override its `vars`."""
    path = Path(path)
    text, notes = read_text(path, MOST_BYTES)
    try:
        document = parse(text)
    except Unreadable as error:
        raise ScenarioError(_format(str(path), error.problem, error.problem.line)) from None
    if not isinstance(document.value, dict):
        found = "is empty" if document.value is None else "is not a scenario"
        raise ScenarioError(f"{path}:1: {found}; it needs keys such as models, operators or opps")
    origin = Origin(path.resolve(), dict(variables or {}), "name" in document.value, tuple(notes))
    context = {"base": path.absolute().parent, "origin": origin}
    return _check(document, str(path), path.stem, variables or {}, context)


def salvage(path: Path, text: str, variables: Mapping[str, str]) -> Scenario | None:
    """What can be learnt from a file that is not valid YAML: its name, above all."""
    try:
        context = {"base": path.absolute().parent}
        return _check(Document(sound_sections(text)), str(path), path.stem, variables, context)
    except ScenarioError as error:
        return error.partial


def scenario_from(values: dict[str, Any], origin: str) -> Scenario:
    """Checks a scenario that was built in memory. Its paths start at the working directory."""
    return _check(Document(values), origin, origin, {}, {})


def _blanks(value: Any, path: tuple[str | int, ...] = ()) -> list[Problem]:
    """A key left without a value would silently switch a gate or a pin off."""
    if value is None:
        return [Problem(path, "has no value; give it one, or remove it")]
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    return [p for key, item in items if key != "options" for p in _blanks(item, (*path, key))]


def _check(
    document: Document,
    origin: str,
    name: str,
    overrides: Mapping[str, str],
    context: dict[str, Any],
) -> Scenario:
    # `x-` keys exist only to hold anchors, and `opps:` with every entry commented out is harmless.
    written = {
        key: value
        for key, value in document.value.items()
        if not key.startswith("x-") and not (value is None and key in ("vars", "opps", "datasets"))
    }
    declared = written.pop("vars") if isinstance(written.get("vars"), dict) else {}
    variables = Variables(declared, overrides)
    try:
        values = {"name": name.lstrip("."), **variables.substitute(written)}
    except Unreadable as error:
        raise ScenarioError(_format(origin, error.problem, None)) from None
    problems = document.problems + variables.problems + _blanks(values)
    if "batch" in declared:
        problems.append(Problem(("vars", "batch"), "is set by each model's batch; rename it"))
    for unknown in sorted(overrides.keys() - declared.keys() - variables.used):
        message = f"--var {unknown} is not used; {suggestion(unknown, declared)}"
        problems.append(Problem(("vars",), message))

    scenario, found = _validate(values, name, problems, context)
    if scenario is None or found:
        lines = {p: p.line or document.line_of(p.path) for p in found}
        ordered = sorted(lines, key=lines.__getitem__)
        report = [_format(origin, p, lines[p] if document.lines else None) for p in ordered]
        raise ScenarioError("\n".join(report), scenario)
    return scenario


def _validate(
    written: dict[str, Any], name: str, known: list[Problem], context: dict[str, Any]
) -> tuple[Scenario | None, list[Problem]]:
    """Its sound parts at least, and the problems: the `known` ones, and those that it adds."""
    models = written["models"] if isinstance(written.get("models"), list) else []
    excess = too_many_cases(
        sum(len(batches_of(model)) or 1 for model in models)
    ) or too_long_for_its_batches(models)
    expansion = expand_batches([] if excess else models)
    values = {**written, "models": expansion.entries} if models else written

    def as_written(problems: Iterable[Problem]) -> list[Problem]:
        return [replace(problem, path=expansion.as_written(problem.path)) for problem in problems]

    problems = known + excess + as_written(expansion.problems)
    scenario: Scenario | None
    try:
        scenario = Scenario.model_validate(values, context=context)
    except ValidationError as error:
        explained = {problem.path for problem in problems}
        reworded = [reword(detail, values) for detail in error.errors()]
        problems += [problem for problem in as_written(reworded) if problem.path not in explained]
        elsewhere = [problem for problem in known if problem.path[:1] != ("models",)]
        scenario = _sound_parts(values, name, reworded + elsewhere, context)
    if scenario is not None:
        unsound = {problem.path[:2] for problem in problems}
        problems += [p for p in as_written(inconsistencies(scenario)) if p.path[:2] not in unsound]
    return scenario, problems


def _sound_parts(
    values: dict[str, Any], name: str, problems: list[Problem], context: dict[str, Any]
) -> Scenario | None:
    """Stand-ins for the broken parts, so that the rest can be checked in the same pass."""
    sound = dict(values)
    for section, *inside in (problem.path for problem in problems if problem.path):
        if section == "models" and inside and isinstance(sound.get("models"), list):
            sound["models"] = list(sound["models"])
            sound["models"][inside[0]] = {"name": f"#{inside[0]}", "path": "stand-in"}
        elif section == "operators" and inside and isinstance(sound.get("operators"), list):
            sound["operators"] = list(sound["operators"])
            sound["operators"][inside[0]] = {"op": f"#{inside[0]}", "golden": "stand:in_"}
        elif section == "datasets" and inside and "datasets" in sound:
            sound["datasets"] = {**sound["datasets"], inside[0]: {"kind": "images", "path": "."}}
        elif section == "baseline":
            report = (
                sound["baseline"].get("report") if isinstance(sound["baseline"], dict) else None
            )
            sound["baseline"] = {"report": report if report and isinstance(report, str) else "."}
        else:
            sound.pop(str(section), None)
    try:
        return Scenario.model_validate({"name": name, **sound}, context=context)
    except ValidationError:
        return None


def _format(origin: str, problem: Problem, line: int | None) -> str:
    keys = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem.path)
    place = f"{origin}:{line}" if line else origin
    return ": ".join(filter(None, [place, keys.removeprefix("."), problem.message]))
