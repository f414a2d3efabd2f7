"""The whole command's peak memory for each task, at ten times the samples."""

import json
from pathlib import Path
from typing import Any

from common import peak_megabytes, show, workspace
from support.project import Project
from support.zoo import BLOCKS, PAINTED, REVIEWS, TUNES, stock

Keys = dict[str, Any]


def repeat(folder: Path, pattern: str, count: int) -> list[tuple[str, str]]:
    """Makes that many links to its files. Returns each one's stem, and its original's."""
    originals, made = sorted(folder.glob(pattern)), []
    for number in range(count):
        original = originals[number % len(originals)]
        (folder / f"copy{number}{original.suffix}").symlink_to(original)
        made.append((f"copy{number}", original.stem))
    return made


def detection(project: Project, count: int) -> tuple[Keys, Keys]:
    instances = json.loads((project / "instances.json").read_text())
    images, objects = instances["images"][:], instances["annotations"][:]
    for stem, original in repeat(project / "blocks", "*.png", count):
        instances["images"].append(images[int(original)] | {"id": stem, "file_name": f"{stem}.png"})
        own = (each for each in objects if each["image_id"] == int(original))
        instances["annotations"] += [each | {"image_id": stem} for each in own]
    (project / "instances.json").write_text(json.dumps(instances))
    return BLOCKS, {"path": "finder.onnx", "decode": "yolov8"}


def segmentation(project: Project, count: int) -> tuple[Keys, Keys]:
    for name in ("blocks", "masks"):
        repeat(project / name, "*.png", count)
    return PAINTED, {"path": "painter.onnx"}


def text(project: Project, count: int) -> tuple[Keys, Keys]:
    header, *rows = (project / "reviews.tsv").read_text().splitlines()
    (project / "reviews.tsv").write_text("\n".join([header, *rows * (count // len(rows))]))
    return REVIEWS, {"path": "critic.onnx"}


def speech(project: Project, count: int) -> tuple[Keys, Keys]:
    path = project / "tunes/transcripts.txt"
    said = dict(line.split(" ", 1) for line in path.read_text().splitlines())
    made = repeat(project / "tunes", "*.flac", count)
    path.write_text("".join(f"{stem} {said[original]}\n" for stem, original in made))
    return TUNES, {"path": "listener.onnx", "decode": {"ctc": "notes.json"}}


with workspace() as folder:
    for task in (detection, segmentation, text, speech):
        peaks = []
        for count in (500, 5000):
            project = stock(Project(folder / f"{task.__name__}{count}"))
            data, model = task(project, count)
            model |= {"dataset": "d", "backend": "onnxruntime", "performance": False}
            peaks.append(peak_megabytes(project.write(datasets={"d": data}, models=[model]).file))
        detail = "{:.0f} MB, then {:.0f} MB".format(*peaks)
        show(f"{task.__name__}: 5,000 samples / 500", peaks[1] / peaks[0], detail, most=1.25)
