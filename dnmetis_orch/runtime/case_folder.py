"""A case's own folder in the report, which is marked as ours."""

from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.files import remove_tree
from dnmetis_orch.cann.logs import CANN_LOG

_CASE_MARKER = ".dnmetis-case"
_CASE_FILES = (
    "*atc.log",
    "*worker.log",
    CANN_LOG,
    *(f"{name}.csv" for name in ("predictions", "detections", "transcripts", "classes")),
    "timings.npz",
    "scratch-*",
    "layer",
    "smallest",
    "smallest-*",
    *(f"outputs/*_[0-9]*.{extension}" for extension in ("npy", "bin", "txt")),
)


def make_case_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _CASE_MARKER).touch()


def refuse_foreign_folders(out: Path, cases: Iterable[str]) -> None:
    for folder in (out / name for name in cases):
        if (
            not (folder / _CASE_MARKER).exists()
            and folder.exists()
            and (folder.is_file() or any(folder.iterdir()))
        ):
            raise InputError(
                f"{folder} is not dnmetis's, but a case of that name would write there; "
                "change --out"
            )


def clear_case_folders(out: Path, kept: Container[str] = ()) -> None:
    for marker in [each for each in out.glob(f"*/{_CASE_MARKER}") if each.parent.name not in kept]:
        for path in [found for pattern in _CASE_FILES for found in marker.parent.glob(pattern)]:
            remove_tree(path)
        with suppress(OSError):  # absent, or someone keeps files of their own in it
            (marker.parent / "outputs").rmdir()
        if list(marker.parent.iterdir()) == [marker]:
            remove_tree(marker.parent)
