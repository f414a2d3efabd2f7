"""Finding a CANN installation, and reading what it says about itself."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.cann.environment import CUSTOM_OPP_PATH, Environment
from dnmetis_orch.cann.versions import satisfies

EMULATED_MARKER = "EMULATED"
_HOME_VARIABLES = (
    "ASCEND_HOME_PATH",
    "ASCEND_TOOLKIT_HOME",
    "ASCEND_NNRT_HOME",
    "ASCEND_NNAE_HOME",
)
_HOMES_UNDER_BASE = ("cann", "ascend-toolkit/latest", "nnae/latest", "nnrt/latest", "latest")
_LIBRARY_FOLDERS = ("lib64", "runtime/lib64", "acllib/lib64", "fwkacllib/lib64")
_LIBRARY_SETS = (("libascendcl.so",), ("libacl_rt.so", "libacl_mdl.so"))
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_INHERITED = {"PATH": _SYSTEM_PATH, "LD_LIBRARY_PATH": "/inherited", "PYTHONPATH": "/inherited"}


@dataclass(frozen=True)
class Toolkit:
    home: Path
    libraries: tuple[Path, ...]
    atc: Path | None
    built_in: Path
    version: str | None
    opp_abi_range: str | None
    emulated: bool
    environment: Environment

    @property
    def opp(self) -> Path:
        return self.home / "opp"

    @property
    def library_problem(self) -> str | None:
        missing = f"{self.home} has no libascendcl.so, or only a link-time stub"
        return None if self.libraries else missing

    def is_at_least(self, version: str) -> bool:
        return satisfies(self.version, f">={version}")

    @property
    def devlib(self) -> list[Path]:
        """Stand-ins for the driver's libraries, which `atc` needs on a host without one."""
        folder = self.home / f"{platform.machine()}-linux/devlib"
        return [folder] if folder.is_dir() else []

    def compiler_files(self) -> list[Path]:
        """What tells one build from another. `atc` is a wrapper, and operators upgrade apart."""
        patterns = ("*/atc.bin", "*/bin/atc.bin", "share/info/*/version.info", "*/version.info")
        found = (path for pattern in patterns for path in sorted(self.home.glob(pattern)))
        return [*filter(None, [self.atc]), *filter(os.path.isfile, found)]

    @property
    def vendors(self) -> Path:
        return (self.opp / "vendors").resolve()  # one name for it, however `latest` is linked


def _is_stub(library: Path, home: Path) -> bool:
    real = library.resolve()
    inside = real.relative_to(home.resolve()) if real.is_relative_to(home.resolve()) else real
    return bool({"devlib", "stub"} & set(inside.parts))


def _libraries(home: Path) -> tuple[Path, ...]:
    for names in _LIBRARY_SETS:
        for folder in (*_LIBRARY_FOLDERS, f"{platform.machine()}-linux/lib64"):
            paths = tuple(home / folder / name for name in names)
            if all(os.path.isfile(path) and not _is_stub(path, home) for path in paths):
                return paths
    return ()


def _atc(home: Path) -> Path | None:
    places = (home / folder / "atc" for folder in ("bin", "atc/bin", "compiler/bin"))
    return next((place for place in places if os.path.isfile(place)), None)


def _search(path: Path, pattern: str) -> str | None:
    try:
        found = re.search(pattern, path.read_text(errors="replace"), re.MULTILINE | re.IGNORECASE)
    except OSError:
        return None
    return found[1].strip().strip('"') if found else None


def _version(home: Path) -> str | None:
    line = r"^version=(.+)$"
    sources = (
        (f"{platform.machine()}-linux/ascend_toolkit_install.info", line),
        *(
            (f"{folder}/ascend_{kind}_install.info", line)
            for kind in ("nnae", "nnrt")
            for folder in (f"{platform.machine()}-linux", ".")
        ),
        ("share/info/runtime/version.info", line),
        ("version.cfg", r"^runtime_running_version=\[[^:\]]*:([^\]]+)\]"),
        ("runtime/version.info", line),
        ("acllib/version.info", line),
    )
    return next(filter(None, (_search(home / name, pattern) for name, pattern in sources)), None)


def driver_version() -> str | None:
    base = _search(Path("/etc/ascend_install.info"), r"^Driver_Install_Path_Param=(.+)$")
    return _search(Path(base or "/usr/local/Ascend") / "driver/version.info", r"^version=(.+)$")


def _standard_environment(home: Path) -> Environment:
    tbe = home / "opp/built-in/op_impl/ai_core/tbe"
    driver = Path("/usr/local/Ascend/driver/lib64")
    libraries = [
        *(home / folder for folder in _LIBRARY_FOLDERS),
        home / "lib64/plugin/opskernel",
        home / "lib64/plugin/nnengine",
        tbe / "op_tiling/lib/linux" / platform.machine(),
        *(driver / folder for folder in ("", "common", "driver")),
    ]
    homes = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_AICPU_PATH")
    environment = Environment({name: str(home) for name in homes})
    for name, entries in (
        ("LD_LIBRARY_PATH", libraries),
        ("PATH", [home / "bin", home / "atc/bin", home / "compiler/ccec_compiler/bin"]),
        ("PYTHONPATH", [home / "python/site-packages", tbe]),
    ):
        environment = environment.with_first(name, (e for e in entries if os.path.isdir(e)))
    return environment


def _sourced_environment(script: Path) -> Environment:
    """What the script adds to a bare environment, so the answer is the same from any shell."""
    bare = {**_INHERITED, "HOME": os.environ.get("HOME", "/")}
    command = [shutil.which("bash") or "/bin/bash", "-c", 'source "$0" >&2; env -0', str(script)]
    try:
        done = subprocess.run(
            command, env=bare, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"{script}: cannot be sourced with bash: {error}") from None
    if not done.stdout:
        raise RunError(f"{script}: ended the shell that sourced it: {os.fsdecode(done.stderr)}")
    pairs = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0"))
    ignored = {*bare, "_", "PWD", "OLDPWD", "SHLVL", CUSTOM_OPP_PATH}
    values, lists = {}, {}
    for name, _, value in sorted(pairs):
        if name in _INHERITED and value != _INHERITED[name]:
            before, _, after = value.partition(_INHERITED[name])
            first, last = ([*dict.fromkeys(filter(None, p.split(":")))] for p in (before, after))
            lists[name] = (first, last)
        elif name.isidentifier() and name not in ignored:
            values[name] = value
    return Environment(values, lists)


def _environment(home: Path) -> Environment:
    found = _standard_environment(home)
    for script in filter(os.path.isfile, (home / "set_env.sh", home.parent / "set_env.sh")):
        sourced = _sourced_environment(script)
        # A script one level up serves `latest`, which may be another version than ours.
        named = [sourced.values[name] for name in _HOME_VARIABLES if name in sourced.values]
        if all(Path(other).resolve() == home.resolve() for other in named):
            found = Environment(found.values | sourced.values, found.lists | sourced.lists)
            break
    return Environment({**found.values, "ASCEND_OPP_PATH": str(home / "opp")}, found.lists)


def _is_toolkit(home: Path) -> bool:
    return bool(_libraries(home) or _atc(home) or os.path.isdir(home / "opp/built-in"))


def read_toolkit(home: Path) -> Toolkit:
    abi_source = home / ("compiler" if (home / "compiler").is_dir() else "runtime") / "version.info"
    return Toolkit(
        home=home,
        libraries=_libraries(home),
        atc=_atc(home),
        built_in=home / ("opp_latest" if (home / "opp_latest").is_dir() else "opp") / "built-in",
        version=_version(home),
        opp_abi_range=_search(abi_source, r"^required_opp_abi_version=(.+)$"),
        emulated=(home / EMULATED_MARKER).exists(),
        environment=_environment(home),
    )


def usual_places() -> Iterator[Path]:
    for name in _HOME_VARIABLES:
        if value := os.environ.get(name):
            yield Path(value).absolute()
    if opp := os.environ.get("ASCEND_OPP_PATH"):
        yield Path(opp).absolute().parent
    for base in (Path("/usr/local/Ascend"), Path.home() / "Ascend"):
        yield from (base / folder for folder in _HOMES_UNDER_BASE[:-1])
    yield Path("/home/HwHiAiUser/Ascend")


def find_toolkit(choice: str) -> Toolkit:
    """`choice` is `auto` or a directory."""
    if choice != "auto":
        for home in (Path(choice), *(Path(choice) / folder for folder in _HOMES_UNDER_BASE)):
            if _is_toolkit(home):
                return read_toolkit(home)
        raise RunError(
            f"{choice} is not a CANN toolkit: it has no lib64/libascendcl.so, bin/atc or "
            "opp/built-in. Correct toolkit.path, or rehearse without one: --emulate"
        )
    places = list(dict.fromkeys(usual_places()))
    for home in places:
        if _is_toolkit(home) and not (home / EMULATED_MARKER).exists():
            return read_toolkit(home)
    unset = ", ".join(f"${name}" for name in _HOME_VARIABLES if not os.environ.get(name))
    raise RunError(
        "found no CANN toolkit. Looked in:\n"
        + "".join(f"  {place}\n" for place in places)
        + (f"  (not set: {unset})\n" if unset else "")
        + "Set toolkit.path, or source CANN's set_env.sh. Without an NPU, use --emulate."
    )


def check_version(toolkit: Toolkit, specifier: str) -> None:
    if not satisfies(toolkit.version, specifier):
        found = f"is CANN {toolkit.version}" if toolkit.version else "does not state its version"
        raise InputError(f"toolkit.version asks for {specifier}, but {toolkit.home} {found}")


@cache
def toolkit_of_this_process() -> Toolkit:
    """The one that the environment names, which `dnmetis exec` may have made the emulator."""
    named = os.environ.get("ASCEND_HOME_PATH")
    toolkit = find_toolkit(named if named and _is_toolkit(Path(named)) else "auto")
    if problem := toolkit.library_problem:
        raise RunError(problem)
    return toolkit
