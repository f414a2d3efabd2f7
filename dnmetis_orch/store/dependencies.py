"""Digests of what a case's result depends on, as far as that is known before it runs."""

import ast
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from dnmetis_orch import __version__
from dnmetis_orch.base.digests import digest_of, hash_path
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.user_modules import is_the_users
from dnmetis_orch.build.artifact import companions
from dnmetis_orch.build.convert import inputs_of
from dnmetis_orch.opp.selection import located
from dnmetis_orch.results import CaseResult
from dnmetis_orch.scenario.cases import AnyCase, Case
from dnmetis_orch.scenario.root import Scenario

_BASELINE, _NAMED_IN_CODE = "the baseline", "the file "


def _syntax_of(path: Path) -> Iterator[ast.AST]:
    with suppress(SyntaxError, ValueError):
        yield from ast.walk(ast.parse(path.read_bytes() if path.suffix == ".py" else ""))


def _with_imports(files: Iterable[Path]) -> list[Path]:
    """Python files come with the modules and packages beside them that they import."""
    found, pending = dict[Path, None](), list(files)
    while pending:
        if (path := pending.pop()) in found or not path.exists():
            continue
        found[path] = None
        for node in _syntax_of(path):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None), *(each.name for each in node.names)]
                for top in (path.parent / name.partition(".")[0] for name in names if name):
                    pending += [top.with_suffix(".py"), *sorted(top.glob("**/*.py"))]
    return list(found)


def baseline_digest(pinned: CaseResult | None) -> dict[str, str]:
    facts = pinned and [pinned.metrics, pinned.conditions, pinned.dataset_digest]
    return {_BASELINE: digest_of(facts)[:10]}


class Dependencies:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        opps = list(map(located, [*scenario.opps, *(scenario.live_baseline or ())]))
        files = filter(None, (path for opp in opps for path in (opp.package, opp.stand_ins)))
        self._packages = [self._written(*opps), [hash_path(p) for p in files if p.exists()]]

    def _written(self, *sections: BaseModel) -> str:
        """Free of the folder, since a CI job that is retried may get another."""
        values = [each.model_dump(exclude={"matrix", "tags"}, warnings=False) for each in sections]
        return json.dumps(values, default=str).replace(
            json.dumps(str(self._scenario.base))[1:-1], ""
        )

    def _models_other_files(self, case: Case) -> list[str]:
        """Its weights, and what its flags name."""
        path = case.subject.path
        if case.needs_conversion:
            inputs = inputs_of(case, self._scenario.base)
            return list(map(hash_path, [*inputs.weights, *inputs.files.values()]))
        beside = companions(path) if path.suffix != ".py" else []
        return list(map(hash_path, filter(Path.exists, beside)))

    def _named_in_code(self, case: AnyCase, files: list[Path]) -> dict[str, str]:
        """What a backend or a golden function reads is not watched, so its strings must tell."""
        base = self._scenario.base
        texts = [(base, each) for each in case.backend.options.values()]
        for path in files:
            constants = (n.value for n in _syntax_of(path) if isinstance(n, ast.Constant))
            texts += [(folder, each) for each in constants for folder in {base, path.parent}]
        paths = (folder / text for folder, text in texts if isinstance(text, str))
        return {
            _NAMED_IN_CODE + os.path.relpath(path, base): hash_path(path)
            for path in paths
            if os.path.isfile(path) and is_the_users(path)
        }

    def without_outputs(self, digests: dict[str, str]) -> dict[str, str]:
        """At a run's end: a named file that has changed meanwhile is one that the code writes."""

        def is_output(name: str) -> bool:
            path = self._scenario.base / name.removeprefix(_NAMED_IN_CODE)
            return not os.path.isfile(path) or digest_of(hash_path(path))[:10] != digests[name]

        return {
            n: d for n, d in digests.items() if not (n.startswith(_NAMED_IN_CODE) and is_output(n))
        }

    def of(self, case: AnyCase, pinned: CaseResult | None) -> dict[str, str]:
        """Empty where a file cannot be read."""
        sections: list[BaseModel] = [case.subject, case.backend]
        found: dict[str, object] = {"dnmetis": __version__}
        try:
            files = case.files()
            if isinstance(case, Case):
                files += [case.subject.path] * (case.subject.path.suffix == ".py")
                files, sections = files + case.golden_folders(), [*sections, case.dataset]
                found["the model"] = hash_path(case.subject.path)
                found["the model's other files"] = self._models_other_files(case)
            elif isinstance(case.subject.cases, Path):
                files.append(case.subject.cases)
            found["a file that it names"] = list(map(hash_path, files := _with_imports(files)))
            found |= self._named_in_code(case, files)
        except (InputError, OSError):
            return {}
        found["its entry in the scenario"] = self._written(*sections)
        if case.backend.is_acl:
            found["the toolkit"] = self._written(self._scenario.toolkit)
            found["the packages"] = self._packages
        digests = {n: str(v if n == "the model" else digest_of(v))[:10] for n, v in found.items()}
        return digests | (baseline_digest(pinned) if self._scenario.pinned_report else {})
