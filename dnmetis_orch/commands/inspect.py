"""What `inspect` finds in a package or an `.om`."""

from pathlib import Path
from typing import Any

from dnmetis_orch.cann.om import HOST_LIBRARIES, MAGIC, read_om
from dnmetis_orch.opp.package import find_package, read_package


def _is_om(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == MAGIC


def inspect_path(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".om" or _is_om(path):
        om = read_om(path)
        return {
            "kind": "om",
            "name": om.name,
            "soc": om.soc,
            "op_types": om.op_types,
            "inputs": om.inputs,
            "dynamic": om.dynamic,
            "host_code": any(partition.kind == HOST_LIBRARIES for partition in om.partitions),
            **{
                key: om.attributes.get(key)
                for key in ("atc_version", "atc_cmdline", "host_env_cpu")
            },
        }
    package = read_package(find_package(path.absolute()))
    glibc = max((needed for _, needed in package.libraries.values()), default=[])
    return {
        "kind": "package",
        "vendor": package.vendor,
        "arch": ",".join(package.architectures) or None,
        "op_types": package.op_types,
        "socs": package.socs,
        "glibc": ".".join(map(str, glibc)) or None,
        "compiler_version": package.compiler_version,
        "files": len(package.files),
        "sha256": package.sha256,
    }
