"""Finding the user's own Python code, named as `file.py:name` or `module:name`."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from dnmetis_orch.base.errors import InputError, suggestion


def source_files(reference: str | None) -> list[Path]:
    """The one file that it names, if it names a file."""
    source = (reference or "").rpartition(":")[0]
    return [Path(source)] if source.endswith(".py") else []


@cache
def _import_file(path: Path) -> ModuleType:
    name = f"_dnmetis_user_{len(sys.modules)}_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    sys.path.append(str(path.parent))  # a script expects to find the modules beside it
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_callable(reference: str) -> Callable[..., Any]:
    source, _, name = reference.rpartition(":")
    paths = source_files(reference)
    try:
        module = _import_file(paths[0]) if paths else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"{source}: importing it raised {error!r}") from error
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        known = (key for key, value in vars(module).items() if callable(value))
        raise InputError(f'{source} has no callable "{name}"; {suggestion(name, known)}')
    return found


def call_user_code(reference: str, *arguments: object, **options: object) -> Any:
    function = load_callable(reference)
    try:
        return function(*arguments, **options)
    except (Exception, SystemExit) as error:
        raise InputError(f"{reference} raised {error!r}") from error
