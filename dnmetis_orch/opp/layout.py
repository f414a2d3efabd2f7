"""Finding the one vendor in a package, and laying it out as its installer would."""

import platform
import re

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.opp.contents import Contents, Link
from dnmetis_orch.opp.tree import SET_ENV, leaves_root, parents_of

_COMPONENTS = ("framework", "op_proto", "op_impl", "op_api")
_INSTALLED = (*_COMPONENTS, "version.info", "custom.proto")
_NEVER_INSTALLED = ("fusion_rules", "fusion_pass")
_TILING = "op_impl/ai_core/tbe/op_tiling"
_VENDOR_ROOT = re.compile(rf"((?:[^/]+/)*?)(?:{'|'.join(_COMPONENTS)})(?:/|$)")
_IMPLEMENTATION = re.compile(r"op_impl/ai_core/tbe/([^/]+)_impl(?:/|$)")
_VENDORLESS = re.compile(r"(?:framework|op_proto|op_impl)/custom(?:/|$)")


def implementation_names(names: Contents | dict[str, str]) -> set[str]:
    return {found[1] for name in names if (found := _IMPLEMENTATION.match(name))}


def _vendor_root(contents: Contents) -> str:
    roots = {found[1] for name in contents if (found := _VENDOR_ROOT.match(name))}
    roots = {root for root in roots if not root.startswith("__MACOSX/")}
    packaged = {root for root in roots if re.search(r"(^|/)packages/vendors/[^/]+/$", root)}
    outermost = sorted(
        packaged or {r for r in roots if not any(r != o and r.startswith(o) for o in roots)}
    )
    if not outermost:
        raise InputError(f"not an operator package: it has none of {', '.join(_COMPONENTS)}")
    if len(outermost) > 1:
        raise InputError(f"holds several vendors ({', '.join(outermost)}); name one at a time")
    return outermost[0]


def _vendor_name(root: str, files: Contents, fallback: str) -> str:
    name = root.rstrip("/").rpartition("/")[2] or fallback
    built_as = implementation_names(files)
    if built_as and name not in built_as:
        # CANN drops a vendor whose folder is not named after its _impl folder.
        if "packages/vendors/" in root or len(built_as) > 1:
            raise InputError(
                f"its vendor folder is {name}, but it was built as {', '.join(sorted(built_as))}; "
                "vendors cannot be renamed, so rebuild it under the name that you want"
            )
        (name,) = built_as
    if not name:
        raise InputError(
            "does not tell its vendor's name; pack the vendor's folder, not its contents"
        )
    if re.search(r"[,=|:;#\s]|^\.|^config\.ini$|^built-in$", name) or not name.isprintable():
        raise InputError(f"CANN cannot load a vendor named {name!r}; rebuild it under a plain name")
    return name


def _relink_tiling(files: Contents) -> None:
    link, library = f"{_TILING}/liboptiling.so", "libcust_opmaster_rt2.0.so"
    target = f"lib/linux/{platform.machine()}/{library}"
    if not isinstance(files.get(link), Link):
        return
    if f"{_TILING}/{target}" in files:
        files[link] = Link(target)
    else:
        del files[link]


def _check_links(files: Contents) -> None:
    folders = parents_of(set(files))
    for name, entry in files.items():
        if entry is not None and name in folders:
            raise InputError(f"{name} is both a folder and a file or link")
        if isinstance(entry, Link) and (
            not entry.target or "\0" in entry.target or leaves_root(name, entry.target)
        ):
            raise InputError(f"its link {name} points outside the package, to {entry.target!r}")


def lay_out(contents: Contents, folder_name: str) -> tuple[str, Contents]:
    """The vendor's name and its installed tree. `folder_name` is empty for an archive."""
    root = _vendor_root(contents)
    files = {name.removeprefix(root): e for name, e in contents.items() if name.startswith(root)}
    if any(map(_VENDORLESS.match, files)):
        raise InputError(
            "has the old layout without a vendor (op_impl/custom), which has no priorities; "
            "rebuild it with a current CANN template"
        )
    packaged = "packages/vendors/" in root

    def is_installed(name: str) -> bool:
        parts = name.split("/")
        if "__pycache__" in parts or name in (SET_ENV, "bin"):
            return False
        return parts[0] in _INSTALLED if packaged else parts[0] not in _NEVER_INSTALLED

    files = {name: entry for name, entry in files.items() if is_installed(name)}
    # One template leaves custom.proto in packages/, where its own installer misses it.
    stray = contents.get(root.rpartition("vendors/")[0] + "custom.proto") if packaged else None
    if proto := files.pop("custom.proto", stray):
        files["framework/caffe/custom.proto"] = proto
    _relink_tiling(files)
    _check_links(files)
    return _vendor_name(root, files, folder_name), files
