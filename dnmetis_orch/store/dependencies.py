"""Digests of what a case's result depends on, as far as that is known before it runs."""

import ast
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from dnmetis_orch import __version__
from dnmetis_orch.base.digests import digest_of, hash_path
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.build.artifact import companions
from dnmetis_orch.build.convert import inputs_of
from dnmetis_orch.opp.selection import located
from dnmetis_orch.results import CaseResult
from dnmetis_orch.scenario.cases import AnyCase, Case
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.settings import Settings


def _with_imports(files: Iterable[Path]) -> list[Path]:
    """Python files come with the modules beside them that they import."""
    found, pending = dict[Path, None](), list(files)
    while pending:
        if (path := pending.pop()) in found or not path.exists():
            continue
        found[path] = None
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(path.read_bytes() if path.suffix == ".py" else "")):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    names = [getattr(node, "module", None), *(each.name for each in node.names)]
                    stems = (name.replace(".", "/") for name in names if name)
                    pending += (path.parent / f"{stem}.py" for stem in stems)
    return list(found)


class Dependencies:
    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        self._scenario, self._settings = scenario, settings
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

    def of(self, case: AnyCase, pinned: CaseResult | None) -> dict[str, str]:
        """Empty where a file cannot be read."""
        settings = self._settings
        sections: list[BaseModel] = [case.subject, case.backend]
        found: dict[str, object] = {
            "dnmetis": __version__,
            "--emulate or --no-speed": [settings.emulate, settings.no_speed],
        }
        try:
            files = case.files()
            if isinstance(case, Case):
                files += [case.subject.path] * (case.subject.path.suffix == ".py")
                files, sections = files + case.golden_folders(), [*sections, case.dataset]
                found["the model"] = hash_path(case.subject.path)
                found["the model's other files"] = self._models_other_files(case)
            elif isinstance(case.subject.cases, Path):
                files.append(case.subject.cases)
            found["a file that it names"] = list(map(hash_path, _with_imports(files)))
        except (InputError, OSError):
            return {}
        found["its entry in the scenario"] = self._written(*sections)
        if case.backend.is_acl:
            found["the toolkit"] = self._written(self._scenario.toolkit)
            found["the packages"] = self._packages
        if pinned:
            found["the baseline"] = [pinned.metrics, pinned.conditions, pinned.dataset_digest]
        return {n: str(v if n == "the model" else digest_of(v))[:10] for n, v in found.items()}
