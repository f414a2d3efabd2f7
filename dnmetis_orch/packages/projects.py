"""A source project, or a repository of them, as the vendor that CANN's build would make of it."""

import json
import os
import platform
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any

from dnmetis_orch.ascendc.compiler import compiler_for
from dnmetis_orch.ascendc.definitions import entries_of
from dnmetis_orch.ascendc.failures import Lacking
from dnmetis_orch.ascendc.host_code import defined_in, own_digests
from dnmetis_orch.ascendc.sources import file_stem
from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.base.files.digests import recall, remember
from dnmetis_orch.base.host import usable_cores
from dnmetis_orch.packages.contents import Contents, member_name, require_within_limits
from dnmetis_orch.packages.facts import TBE
from dnmetis_orch.packages.layout import Vendor
from dnmetis_orch.packages.project_files import Projects
from dnmetis_orch.packages.spool import File, Spool, blocks

_FORMAT = 1


def _definitions(
    root: Path, projects: Projects, files: dict[str, File]
) -> list[tuple[str, str, Any]]:
    """Each operator, its project, and its entries by SoC directory."""
    try:
        compiler = compiler_for(platform.machine()).identity
    except Lacking as lack:
        raise RunError(f"{root} is source, and {lack.reason}") from None

    def describe(project: str, name: str, op_type: str) -> Any:
        others = tuple(f"{each}/" for each in projects.folders if each != project)
        read = {each: file.sha256 for each, file in files.items() if not each.startswith(others)}
        key = [_FORMAT, compiler, own_digests(), read, name, op_type]
        if (known := recall("definition", key)) is None:
            remember(
                "definition", key, known := entries_of(root, root / project, root / name, op_type)
            )
        return known

    found = [
        (op_type, project, name)
        for project in projects.folders
        for name in files
        if name.endswith(".cpp") and Path(name).parent == Path(project, "op_host")
        for op_type in defined_in(root / name)
    ]
    with ThreadPoolExecutor(usable_cores()) as pool:
        futures = [pool.submit(copy_context().run, describe, p, name, op) for op, p, name in found]
    return [(op, p, future.result()) for (op, p, _), future in zip(found, futures, strict=True)]


def read_projects(source: Path, projects: Projects) -> Vendor:
    """It is named after its folder, since most projects call their vendor `customize`."""
    root, spool, files = source.resolve(), Spool(), dict[str, File]()
    vendor = re.sub(r"\W", "_", root.name, flags=re.ASCII)
    require_within_limits(
        sum(each.st_size for each in projects.files.values()), len(projects.files)
    )
    for name in map(member_name, projects.files):
        with (root / name).open("rb", buffering=0) as file:
            files[name] = spool.add(blocks(file))
    definitions, by_soc = _definitions(root, projects, files), defaultdict[str, Any](dict)
    if not any(entries for *_, entries in definitions):
        raise InputError("no file in op_host has an OP_ADD, for an operator with an AddConfig")
    counts, contents = Counter(op_type for op_type, *_ in definitions), Contents(files)
    for op_type, project, entries in definitions:
        for soc, entry in entries.items():
            if counts[op_type] > 1:
                places = " and ".join(p for op, p, _ in definitions if op == op_type)
                entry = {
                    "undefined": {"error": f"{places} both define it; name one as the package"}
                }
            by_soc[soc][op_type] = entry | {"project": {"value": project}}
            contents[
                f"{TBE}/{vendor}_impl/dynamic/{os.path.basename(file_stem(op_type, entry))}.py"
            ] = spool.add([])
    for soc, listed in by_soc.items():
        text = json.dumps(listed, indent=1, sort_keys=True)
        contents[f"{TBE}/config/{soc}/aic-{soc}-ops-info.json"] = spool.add([text.encode()])
    return Vendor(vendor, "", contents)
