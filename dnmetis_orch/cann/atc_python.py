"""The Python that `atc` compiles with: the `python3` on its PATH, whose library it loads."""

import glob
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cann.environment import Environment
from dnmetis_orch.cann.toolkit import Toolkit

_PACKAGES = {"attr": "attrs", "absl": "absl-py"} | {
    name: name for name in ("numpy", "decorator", "sympy", "scipy", "psutil", "cffi")
}
_USUAL_FOLDERS = ("/usr/local/python3*/bin", "/usr/local/bin", "/usr/bin")
# For Python 3.7 and later. Importing takes seconds, so it waits until all are there.
_TEST = """
import importlib.util, json, os, sys, sysconfig
lacks = [name for name in sys.argv[1:] if not importlib.util.find_spec(name)]
for name in [] if lacks else sys.argv[1:]:
    try:
        __import__(name)
    except Exception:
        lacks.append(name)
library = "libpython%d.%d%s.so.1.0" % (*sys.version_info[:2], sys.abiflags)
base, arch = sysconfig.get_config_var("LIBDIR") or "", sysconfig.get_config_var("MULTIARCH") or ""
folders = [os.path.join(sys.base_prefix, "lib"), base, os.path.join(base, arch)]
folder = next((f for f in folders if os.path.isfile(os.path.join(f, library))), None)
numpy = getattr(sys.modules.get("numpy"), "__version__", "")
print(json.dumps([lacks, library, folder, numpy]))
"""


class AtcPython(NamedTuple):
    path: Path
    problems: tuple[str, ...]
    library_folder: str | None = None

    def __str__(self) -> str:
        return " ".join([str(self.path), " and ".join(self.problems)]).strip()

    def added_to(self, environment: Environment) -> Environment:
        """After the toolkit's own tools. A virtual environment has no `python3-config` to ask."""
        first, last = environment.lists.get("PATH", ([], []))
        lists = {**environment.lists, "PATH": ([*first, str(self.path.parent)], last)}
        with_path = Environment(environment.values, lists, environment.unset)
        return with_path.with_last("LD_LIBRARY_PATH", filter(None, [self.library_folder]))


@cache
def _tested(path: Path, variables: tuple[tuple[str, str], ...], takes_numpy_2: bool) -> AtcPython:
    try:
        done = subprocess.run(
            [path, "-c", _TEST, *_PACKAGES],
            env=dict(variables),
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
        lacks, library, folder, numpy = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        return AtcPython(path, ("does not run",))
    problems = [f"cannot import {', '.join(_PACKAGES[name] for name in lacks)}"] if lacks else []
    if numpy and not numpy.startswith("1.") and not takes_numpy_2:
        problems.append(f"has numpy {numpy}, where this CANN needs numpy<2")
    if folder is None:
        problems.append(f"has no {library}")
    return AtcPython(path, tuple(problems), folder)


def _candidates(search_path: str) -> Iterator[Path]:
    """Ours last, since it is on PATH only so that dnmetis can be."""
    usual = (folder for pattern in _USUAL_FOLDERS for folder in sorted(glob.glob(pattern)))
    ours = (
        os.path.realpath(os.path.join(sys.prefix, "bin")) if sys.prefix != sys.base_prefix else ""
    )
    folders = {
        os.path.realpath(f): f for f in [*search_path.split(":"), *usual] if os.path.isabs(f)
    }
    for real in sorted(folders, key=lambda folder: folder == ours):
        if os.access(path := Path(folders[real], "python3"), os.X_OK):
            yield path


def _as_python3(given: Path) -> Path:
    places = (given / "bin", given) if given.is_dir() else (given.parent,)
    for path in (place / "python3" for place in places):
        if path.is_file() and (given.is_dir() or (given.exists() and path.samefile(given))):
            return path
    raise InputError(
        f"{given}: atc runs python3, and this is not the python3 of its folder; give that of a "
        "virtual environment"
    )


def choose_python(toolkit: Toolkit, given: Path | None) -> AtcPython | None:
    """The first that passes, or else the nearest to it: not every CANN needs all that is tested."""
    environment = toolkit.environment.applied_to()
    names = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "HOME")
    variables = tuple((name, environment[name]) for name in names if name in environment)
    if named := given or os.environ.get("DNMETIS_ATC_PYTHON"):
        paths: Iterator[Path] = iter([_as_python3(Path(named).expanduser().absolute())])
    else:
        paths = _candidates(environment.get("PATH", ""))
    tested = []
    for path in paths:
        tested.append(_tested(path, variables, toolkit.is_at_least("9")))
        if not tested[-1].problems:
            return tested[-1]
    return min(tested, key=_unfitness, default=None)


def _unfitness(python: AtcPython) -> tuple[bool, int]:
    return python.library_folder is None, sum(p.count(",") + 1 for p in python.problems)
