"""The samples and labels of a folder of images."""

import os
import unicodedata
from collections.abc import Callable
from pathlib import Path

from xxhash import xxh3_128  # SHA-256 would add 5% to the cost of decoding a JPEG

from dnmetis_orch.base.digests import digest_of, hash_files, hash_path
from dnmetis_orch.base.errors import InputError, some
from dnmetis_orch.base.fields import resolve
from dnmetis_orch.datasets.dataset import Index, is_visible
from dnmetis_orch.datasets.image_sizes import check_headers
from dnmetis_orch.datasets.images import ImageDataset
from dnmetis_orch.datasets.labels import read_labels

_IMAGES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp"),
    *(".webp", ".tif", ".tiff", ".gif", ".ppm", ".pgm"),
)
_NOT_SAMPLES = (".txt", ".md", ".json", ".csv", ".xml", ".yaml", ".db", ".ini", "license", "readme")
_NOT_STEPS = {"path", "labels", "limit", "samples", "dtype"}


def images_under(root: Path) -> list[str]:
    return [name for name in _files_under(root) if name.lower().endswith(_IMAGES)]


def _files_under(root: Path) -> list[str]:
    def refuse(error: OSError) -> None:
        raise error

    names = []
    for folder, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        subfolders[:] = filter(is_visible, subfolders)
        prefix = "" if folder == str(root) else os.path.relpath(folder, root) + "/"
        names += [prefix + name for name in files if is_visible(name)]
    return sorted(names)


def _label_file(spec: ImageDataset, base: Path) -> Path | None:
    if spec.labels is None:
        return spec.path / "val_map.txt" if (spec.path / "val_map.txt").exists() else None
    inside, beside = resolve(spec.labels, spec.path), resolve(spec.labels, base)
    if inside.exists() and beside.exists() and inside.read_bytes() != beside.read_bytes():
        raise InputError(f"labels could mean {inside} or {beside}; give a longer path")
    if not inside.exists() and not beside.exists():
        raise InputError(f"{inside}: no such label file, nor beside the scenario")
    return inside if inside.exists() else beside


def _image_finder(root: Path, images: list[str]) -> Callable[[str], str | None]:
    listed = set(images)
    by_alias: dict[str, str | None] = {}

    def find(name: str) -> str | None:
        if name in listed:
            return name
        if "\0" not in name and os.path.isfile(os.path.join(root, name)):
            return os.path.normpath(name)
        if not by_alias:
            for image in images:
                normal = unicodedata.normalize("NFC", image)
                for alias in {normal, os.path.splitext(normal)[0]}:
                    by_alias[alias] = None if alias in by_alias else image
        return by_alias.get(unicodedata.normalize("NFC", name))

    return find


def _folder_labels(root: Path, names: list[str]) -> tuple[list[int], int | None, list[str]]:
    """With the number of folders, if their order gives the labels; and notes."""
    classes = sorted(p.name for p in root.iterdir() if p.is_dir() and is_visible(p.name))
    # Folders named 0, 1, ... 10 are the labels themselves; sorted as text, 10 would be class 2.
    numbered = all(name.isdecimal() for name in classes)
    numbers = {name: int(name) if numbered else i for i, name in enumerate(classes)}
    folders = [name.partition("/")[0] for name in names]
    notes = []
    if empty := sorted(set(classes) - set(folders)):
        notes.append(
            f"{root}: {len(empty)} of {len(classes)} class folders are empty: {some(empty)}"
        )
    return [numbers[folder] for folder in folders], None if numbered else len(classes), notes


def _lone_class(root: Path, names: list[str]) -> tuple[list[str], str | None]:
    """A path one level too high gives all one label, on which a dead model can score 100%.

    Returns a note of that, and the same again where it is certainly a mistake.
    """
    only, *others = {name.partition("/")[0] for name in names}
    if others or only.isdecimal():
        return [], None
    note = f"{root}: every image is in {only}, so all have one label; did you mean {root / only}?"
    has_own_labels = (root / only / "val_map.txt").exists() or all(n.count("/") > 1 for n in names)
    return [note], note if has_own_labels else None


def index_images(spec: ImageDataset, base: Path) -> Index:
    if not spec.path.is_dir():
        raise InputError(f"{spec.path}: no such folder of images")
    labels: list[int] | None = None
    misread = class_folders = None
    notes: list[str] = []
    if label_file := _label_file(spec, base):
        images = images_under(spec.path)
        labelled, notes = read_labels(label_file, _image_finder(spec.path, images))
        names, labels = list(labelled), list(labelled.values())
        if unlisted := [name for name in images if name not in labelled]:
            notes.append(
                f"{label_file} leaves out {len(unlisted)} images of its folder: {some(unlisted, 2)}"
            )
    else:
        # Whatever is not plainly something else is a sample, so none is skipped for its name.
        names = [n for n in _files_under(spec.path) if not n.lower().endswith(_NOT_SAMPLES)]
        loose = [name for name in names if "/" not in name]
        if loose and len(loose) < len(names):
            raise InputError(
                f"{spec.path}: {some(loose, 2)} is in no class folder; move it, or give labels"
            )
        if names and not loose:
            labels, class_folders, notes = _folder_labels(spec.path, names)
            lone, misread = _lone_class(spec.path, names)
            notes += lone
    if not names:
        raise InputError(f"{spec.path}: holds no images")
    count, names, labels = len(names), names[: spec.limit], labels and labels[: spec.limit]
    root = str(spec.path)
    hashes = hash_files(
        root, {name: os.stat(os.path.join(root, name)) for name in names}, spec.limit, xxh3_128
    )
    steps = spec.model_dump(exclude=_NOT_STEPS, exclude_defaults=True)
    for script in spec.files():
        steps["preprocess"] = [hash_path(script), str(spec.call).rpartition(":")[2]]
    contents = digest_of(hashes)
    digest = digest_of([contents, labels, steps])
    check_headers(spec, names, digest)
    return Index(
        names,
        labels,
        digest,
        contents,
        names_are_files=True,
        misread=misread,
        notes=notes,
        file_digests={"images": hashes},
        before_limit=count,
        class_folders=class_folders,
    )
