"""The files that belong with another."""

from pathlib import Path

from dnmetis_orch.cann.atc_inputs import external_data
from dnmetis_orch.cases.conversions.export import record_path


def companions(path: Path) -> list[Path]:
    """What a file of its kind needs beside it."""
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        return external_data(path)
    if suffix == ".py":
        return sorted(path.parent.glob("*.py"))
    if path.name == "tokenizer.json":  # where they differ, transformers goes by the later one
        return [path.parent / "tokenizer_config.json", path.parent / "special_tokens_map.json"]
    beside = {
        ".om": [record_path(path), path.parent / "weight"],
        ".xml": [path.with_suffix(".bin")],
    }
    return beside.get(suffix, [])
