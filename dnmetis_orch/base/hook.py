"""A function of the user's that a measurement calls, and which of the user's files it reads."""

import ast
import importlib.util
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from dnmetis_orch.base.callables import callable_in, load_module
from dnmetis_orch.base.digests import CLOCK_TICK_NS, digest_of, files_under, hash_files
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.user_modules import is_the_users

_running: list["Hook"] = []  # not for each thread, since a hook may start its own


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _running and event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
        writes = arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        opened = _running[-1].written if writes else _running[-1].read
        opened.add(os.path.abspath(os.fsdecode(arguments[0])))


@cache
def _listen() -> None:
    sys.addaudithook(_on_audit_event)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif isinstance(value, str):
        yield value


def _imported_by(node: ast.AST, module: ModuleType) -> Iterator[str]:
    """Every module that this node may import, with the packages above it."""
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        with suppress(ImportError):
            written = "." * node.level + (node.module or "")
            base = importlib.util.resolve_name(written, module.__package__)
            names = [f"{base}.{alias.name}" for alias in node.names]
    for parts in (name.split(".") for name in names):
        yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))


class Hook:
    """Only for a worker, since it leaves an audit hook in the process for good."""

    def __init__(self, reference: str, options: Mapping[str, Any] | None = None) -> None:
        self._reference, self._options = reference, dict(options or {})
        self._started_ns = time.time_ns()
        self.read: set[str] = set()
        self.written: set[str] = set()
        _listen()
        with self._watched():
            self._module = load_module(reference)
        self._function = callable_in(self._module, reference)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        _running.append(self)
        try:
            yield
        finally:
            _running.pop()

    def __call__(self, argument: object) -> Any:
        try:
            with self._watched():
                return self._function(argument, **self._options)
        except (Exception, SystemExit) as error:
            raise InputError(f"{self._reference} raised {error!r}") from error

    def _code(self) -> tuple[set[str], set[str]]:
        """Its modules, and the files that their string constants name.

        From their source, since a module that other code imported first is not opened again.
        """
        package = self._module.__name__.partition(".")[0]
        sources: set[str] = set()
        named: set[str] = set()
        pending = [self._module]
        while pending:
            module = pending.pop()
            file = vars(module).get("__file__")
            is_ours = module.__name__.partition(".")[0] == package
            if not file or file in sources or not (is_ours or is_the_users(Path(file))):
                continue
            sources.add(file)
            with suppress(OSError, SyntaxError, ValueError):  # a compiled extension
                for node in ast.walk(ast.parse(Path(file).read_bytes())):
                    pending += filter(None, map(sys.modules.get, _imported_by(node, module)))
                    if isinstance(node, ast.Constant) and isinstance(node.value, str):
                        places = (node.value, os.path.join(os.path.dirname(file), node.value))
                        named.update(map(os.path.abspath, filter(os.path.isfile, places)))
        return sources, {path for path in named if is_the_users(Path(path))}

    def _is_its_output(self, path: str) -> bool:
        """By its time too, since native code writes files unseen."""
        changed_ns = os.stat(path).st_ctime_ns
        return path in self.written or changed_ns > self._started_ns - CLOCK_TICK_NS

    def _named_in_options(self) -> Iterator[str]:
        for text in filter(None, _texts_in(self._options)):
            path = os.path.abspath(os.path.expanduser(text)) if "\0" not in text else ""
            if os.path.isfile(path):
                yield path
            elif os.path.isdir(path) and not Path.cwd().is_relative_to(os.path.realpath(path)):
                inside = [os.path.join(path, name) for name in files_under(Path(path))]
                if not any(map(self._is_its_output, inside)):
                    yield from (file for file in inside if "__pycache__" not in file)

    def files_read(self, apart_from: Iterable[Path]) -> dict[str, str]:
        """Digests, by names that are free of this host's paths. `apart_from` may hold folders."""
        sources, named = self._code()
        opened = {path for path in self.read - self.written if os.path.isfile(path)}
        unseen = named | set(self._named_in_options())  # as native code or a child would read them
        paths = {path for path in opened if is_the_users(Path(path))}
        paths |= {path for path in unseen if not self._is_its_output(path)}
        left_out = {os.path.realpath(path) for path in apart_from} if paths - sources else set()

        def is_left_out(path: str) -> bool:
            real = Path(os.path.realpath(path))
            return any(str(each) in left_out for each in (real, *real.parents))

        kept = sorted(sources | {path for path in paths if not is_left_out(path)})
        roots = (Path(vars(self._module).get("__file__") or ".").parent, Path.cwd())
        digests: dict[str, str] = {}
        hashes = hash_files("/", {path: os.stat(path) for path in kept}, self._reference)
        for path, digest in zip(map(Path, kept), hashes, strict=True):
            root = next(filter(path.is_relative_to, roots), path.parent)
            name = str(path.relative_to(root))
            digests[name] = digest_of([digests[name], digest]) if name in digests else digest
        return digests
