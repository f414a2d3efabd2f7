"""The files that a scenario names, sent to a node by content hash."""

import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dnmetis_orch.base.callables import source_file
from dnmetis_orch.base.digests import digest_of, hash_file, hash_path
from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.base.files import cache_dir, remove_tree, replacing, unique_name
from dnmetis_orch.cann.atc_inputs import atc_inputs, external_data
from dnmetis_orch.opp.package import find_package
from dnmetis_orch.opp.tree import DIRECTORY, LINK, Files, scan
from dnmetis_orch.scenario.cases import Case, map_texts
from dnmetis_orch.scenario.models import Model
from dnmetis_orch.scenario.root import Opp, Scenario
from dnmetis_orch.stages.export import record_path


@dataclass(frozen=True)
class Parcel:
    """A file or folder, with whatever must lie beside it."""

    entry: str
    files: Files
    executable: list[str]

    @property
    def blobs(self) -> set[str]:
        return {
            token
            for token in self.files.values()
            if token != DIRECTORY and not token.startswith(LINK)
        }

    @property
    def folder(self) -> Path:
        return cache_dir() / "shipped" / digest_of([self.files, self.executable])


@dataclass
class Shipment:
    """A scenario of exactly the cases to run, and its parcels by their paths on the driver."""

    scenario: Scenario
    parcels: dict[str, Parcel] = field(default_factory=dict)
    sources: dict[str, Path] = field(default_factory=dict)  # by hash

    def add(self, path: Path, beside: Iterable[Path] = ()) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file")
        paths = [Path(os.path.normpath(p)) for p in (path, *beside) if p.exists()]
        root = Path(os.path.commonpath([p.parent for p in paths]))
        files: Files = {}
        for each in paths:
            name = str(each.relative_to(root))
            tree = scan(each) if each.is_dir() else None
            files |= (
                {f"{name}/{inner}": token for inner, token in tree.files.items()}
                if tree
                else {name: hash_path(each)}
            )
        executable = [
            name
            for name in files
            if (root / name).is_file() and (root / name).stat().st_mode & 0o100
        ]
        self.parcels[str(path)] = Parcel(str(paths[0].relative_to(root)), files, executable)
        self.sources |= {token: root / name for name, token in files.items()}

    def add_model(self, path: Path) -> None:
        beside = {
            ".om": [record_path(path), path.parent / "weight"],
            ".xml": [path.with_suffix(".bin")],
        }
        self.add(
            path,
            external_data(path)
            if path.suffix.lower() == ".onnx"
            else beside.get(path.suffix.lower(), []),
        )


def _callables(case: Case, scenario: Scenario) -> Iterator[str | None]:
    yield case.backend.python
    yield case.model.metric.call if case.model.metric else None
    yield getattr(scenario.datasets.get(case.model.dataset or ""), "call", None)


def _pack_case(case: Case, shipment: Shipment) -> Model:
    model, scenario = case.model, shipment.scenario
    shipment.add_model(model.path)
    if model.reference and model.reference.model:
        shipment.add_model(model.reference.model)
    for script in (source_file(name) for name in _callables(case, scenario) if name):
        if script:
            shipment.add(script, sorted(script.parent.glob("*.py")))
    acl_json = case.backend.options.get("acl_json") if case.backend.is_acl else None
    for path in filter(None, [case.backend.library, acl_json]):
        shipment.add(Path(path))
    flags = dict(model.atc)
    if case.needs_conversion:
        inputs = atc_inputs(case, scenario.base)
        for flag in (
            flag for flag, value in inputs.flags.items() if inputs.identity[flag] != value
        ):
            if os.path.exists(inputs.flags[flag]):
                flags[flag] = inputs.flags[flag]
                shipment.add(Path(flags[flag]))
    # Outputs come back with the case's folder, and the driver puts them where they were asked for.
    saved = model.save_outputs.model_copy(update={"path": None}) if model.save_outputs else None
    batch = [entry for entry in model.batch if entry.size == case.batch]
    return model.model_copy(update={"atc": flags, "batch": batch, "save_outputs": saved})


def pack(scenario: Scenario, cases: list[Case]) -> Shipment:
    shipment = Shipment(scenario)

    def packed(opps: list[Opp]) -> list[Opp]:
        found = [opp.model_copy(update={"package": find_package(opp.package)}) for opp in opps]
        for opp in found:
            shipment.add(opp.package)
        return found

    models = {(case.model.name, case.batch): _pack_case(case, shipment) for case in cases}
    live = scenario.baseline if scenario.baseline and scenario.baseline.opps is not None else None
    baseline = live.model_copy(update={"opps": packed(live.opps or [])}) if live else None
    update = {
        "models": list(models.values()),
        "opps": packed(scenario.opps),
        "baseline": baseline,
        "devices": [0],
    }
    shipment.scenario = scenario.model_copy(update=update)
    return shipment


def _blob(digest: str) -> Path:
    return cache_dir() / "shipped" / "blobs" / digest


def missing_blobs(parcels: Iterable[Parcel]) -> set[str]:
    return {
        d
        for parcel in parcels
        if not parcel.folder.exists()
        for d in parcel.blobs
        if not _blob(d).exists()
    }


def store_blob(digest: str, parts: Iterable[bytes]) -> None:
    _blob(digest).parent.mkdir(parents=True, exist_ok=True)
    with replacing(_blob(digest)) as unfinished:
        with unfinished.open("wb") as file:
            file.writelines(parts)
        if hash_file(unfinished) != digest:
            raise RunError("a file changed while it was being sent; run again")


def _unpack(parcel: Parcel) -> Path:
    if not parcel.folder.exists():
        unfinished = parcel.folder.with_name(f"{unique_name()}.tmp")
        try:
            for name, token in parcel.files.items():
                path = unfinished / name
                (path if token == DIRECTORY else path.parent).mkdir(parents=True, exist_ok=True)
                if token.startswith(LINK):
                    path.symlink_to(token.removeprefix(LINK))
                elif name in parcel.executable:
                    shutil.copyfile(_blob(token), path).chmod(0o755)
                elif token != DIRECTORY:
                    path.hardlink_to(_blob(token))
            unfinished.rename(parcel.folder)
        except OSError:
            if not parcel.folder.exists():  # else another run got there first
                raise
        finally:
            remove_tree(unfinished)
    return parcel.folder / parcel.entry


def unpack(scenario: Scenario, parcels: dict[str, Parcel]) -> Scenario:
    """The scenario, naming this node's copies."""
    here = {path: str(_unpack(parcel)) for path, parcel in parcels.items()}

    def moved(text: str) -> str:
        script, colon, name = text.rpartition(":")
        return here.get(text) or here.get(script, script) + colon + name

    relocated: Scenario = map_texts(scenario, moved)
    return relocated
