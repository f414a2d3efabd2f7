"""A scenario's choice of backend, checked without loading it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ValidationError, ValidationInfo, field_validator, model_validator

from dnmetis_orch.base.callables import source_files
from dnmetis_orch.base.errors import InputError, suggestion
from dnmetis_orch.base.fields import (
    ANY_CASE,
    CallableName,
    FilePath,
    Options,
    Section,
    base_of,
    resolve,
)

ENTRY_POINTS = "dnmetis.backends"
_BUILT_IN = {
    "acl": ("malloc_policy", "acl_json", "output_bytes"),
    "onnxruntime": ("providers", "threads"),
}


class Backend(Section):
    name: Annotated[str, ANY_CASE] | None = None
    """`acl`, `onnxruntime`, or a backend that an installed package registers."""
    library: FilePath | None = None
    """A shared library built against `dnmetis_backend.h`."""
    python: CallableName | None = None
    """A Python class, as `file.py:Class` or `module:Class`."""
    options: Options = {}
    """Passed to the backend."""

    @field_validator("options")
    @classmethod
    def _resolve_acl_json(cls, options: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if info.data.get("name") == "acl" and "acl_json" in options:
            return {**options, "acl_json": str(resolve(str(options["acl_json"]), base_of(info)))}
        return options

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.name, self.library, self.python].count(None) != 2:
            raise ValueError("give exactly one of name, library and python")
        return self

    @property
    def label(self) -> str:
        """What reports call it: free of this host's paths, so that baselines travel."""
        return self.name or Path(self.library or self.python or "").name

    @property
    def is_acl(self) -> bool:
        return self.name == "acl"

    def files(self) -> list[Path]:
        acl_json = self.options.get("acl_json") if self.is_acl else None
        return [*map(Path, filter(None, [self.library, acl_json])), *source_files(self.python)]


def _acl_json(backend: Backend) -> dict[str, object]:
    if not backend.is_acl or "acl_json" not in backend.options:
        return {}
    path = Path(backend.options["acl_json"])
    try:
        settings = json.loads(path.read_bytes().decode() or "{}")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable acl.json: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path}: acl.json must hold a JSON object")
    return settings


def check_backend(backend: Backend) -> None:
    for file in () if backend.name else backend.files():
        if not file.is_file():
            raise InputError(f"{file}: no such backend file")
    if backend.name in _BUILT_IN:
        for key in backend.options.keys() - _BUILT_IN[backend.name]:
            hint = suggestion(key, _BUILT_IN[backend.name])
            raise InputError(f'the backend {backend.name} has no option "{key}"; {hint}')
        _acl_json(backend)
    elif backend.name:
        from importlib.metadata import entry_points

        known = {*_BUILT_IN, *(name.lower() for name in entry_points(group=ENTRY_POINTS).names)}
        if backend.name not in known:
            raise InputError(f'unknown backend "{backend.name}"; {suggestion(backend.name, known)}')


def prepare_acl_json(backend: Backend, cwd: Path) -> list[str]:
    """Makes the folders that ACL will not make itself, and returns what distorts the timings."""
    settings, active = _acl_json(backend), []
    for feature, key in (("profiler", "output"), ("dump", "dump_path")):
        if isinstance(block := settings.get(feature), dict) and block.get("switch") != "off":
            active.append(feature)
            (cwd / str(block.get(key, ""))).mkdir(parents=True, exist_ok=True)
    return [f"acl.json turns on {' and '.join(active)}, which distorts timings"] if active else []


def backend_named(text: str, options: Mapping[str, Any]) -> Backend:
    """From one word: a shared library, `file.py:Class`, or a name."""
    kind = "python" if ":" in text else "library" if "/" in text or ".so" in text else "name"
    try:
        return Backend.model_validate({kind: text, "options": dict(options)})
    except ValidationError as error:
        raise InputError(f"the backend {text}: {error.errors()[0]['msg']}") from None
