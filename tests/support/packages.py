"""Operator packages and toolkits, built as real files."""

import gzip
import hashlib
import io
import json
import platform
import struct
import tarfile

from dnmetis_orch.emulator.toolkit import install_emulated

from support.project import write_files

HOST = platform.machine()
OTHER_HOST = "aarch64" if HOST == "x86_64" else "x86_64"
TBE = "op_impl/ai_core/tbe"


def elf(machine):
    number = {"x86_64": 0x3E, "aarch64": 0xB7, "npu": 0x1029}[machine]
    return b"\x7fELF\x02\x01\x01" + bytes(9) + struct.pack("<HHI", 3, number, 1) + bytes(40)


def vendor_files(vendor, ops=("Scale",), soc="ascend310p", body=None, doc="", **extra):
    """`body` is the ONNX text that takes x to y."""
    files = {
        f"{TBE}/config/{soc}/aic-{soc}-ops-info.json": json.dumps({op: {} for op in ops}).encode(),
        **{f"{TBE}/{vendor}_impl/{op.lower()}.py": b"pass\n" for op in ops or ["kernel"]},
    }
    for op in ops if body else ():
        header = f'<opset_import: ["" : 17], domain: "custom", doc_string: "{doc}">'
        files[f"op_impl/emulator/{op}.onnxtxt"] = f"{header} {op} (x) => (y) {{ {body} }}".encode()
    return files | {f"op_proto/{name}": text.encode() for name, text in extra.items()}


def times(factor):
    return f"k = Constant <value_float = {float(factor)}> () y = Mul (x, k)"


def tar(members, compression="gz", tar_format=tarfile.GNU_FORMAT):
    """A text value is a link's target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}", format=tar_format) as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(contents, str):
                member.type, member.linkname = tarfile.SYMTYPE, contents
                archive.addfile(member)
            else:
                member.size, member.mode = len(contents), 0o600
                archive.addfile(member, io.BytesIO(contents))
    return buffer.getvalue()


def packaged(vendor, files):
    members = {f"./packages/vendors/{vendor}/{name}": contents for name, contents in files.items()}
    return {"./install.sh": b'#!/bin/sh\ntouch "$HOME/executed"\n', **members}


def runfile(members, version="2.5.0"):
    formats = {
        "2.4.0": tarfile.GNU_FORMAT,
        "2.4.5": tarfile.USTAR_FORMAT,
        "2.5.0": tarfile.PAX_FORMAT,
    }
    payload = tar(members, tar_format=formats[version])
    lines = [
        "#!/bin/sh" if version == "2.4.0" else "#!/bin/bash",
        f"# Laid out like the header of Makeself {version}",
        f'SHA="{hashlib.sha256(payload).hexdigest()}"',
        *([] if version == "2.5.0" else [f'MD5="{"0" * 32}"', 'CRCsum="0000000000"']),
        f'filesizes="{len(payload)}"',
        "helpheader='usage:\n  two lines'",
        "dd if=x ibs=1 skip=1 count=0",
        "OLDSKIP=999",
        'offset=`head -n @ "$0" | wc -c`' if version == "2.4.0" else 'skip="@"',
        "exit 1\n",
    ]
    header = "\n".join(lines)
    return header.replace("@", str(header.count("\n"))).encode() + payload


def make_runfile(path, vendor, files=None, **options):
    path.write_bytes(runfile(packaged(vendor, files or vendor_files(vendor, **options))))
    return path


def make_vendor(folder, **options):
    return write_files(folder, vendor_files(folder.name, **options))


def make_toolkit(home, version="8.0.RC1"):
    """Looks like a real CANN to the finder, with the emulator's library and atc inside."""
    install_emulated(home, ["Ascend310P3"])
    (home / "EMULATED").unlink()
    (home / f"{HOST}-linux/ascend_toolkit_install.info").write_text(f"version={version}\n")
    return home


def compiled_files(vendor, ops=("Scale",), soc="ascend310p"):
    """As a build leaves it: with kernels, source and libraries."""
    files = vendor_files(vendor, ops, soc) | {
        f"op_proto/lib/linux/{HOST}/libcust_opsproto_rt2.0.so": elf(HOST) + str(ops).encode(),
        f"{TBE}/op_tiling/lib/linux/{HOST}/libcust_opmaster_rt2.0.so": elf(HOST),
    }
    binaries = {}
    for op in ops:
        stem, kernel = f"{soc}/{op.lower()}/{op}_0a", elf("npu") + op.encode()
        described = {"binFileName": f"{op}_0a", "sha256": hashlib.sha256(kernel).hexdigest()}
        files[f"{TBE}/kernel/{stem}.o"] = kernel
        files[f"{TBE}/kernel/{stem}.json"] = json.dumps(described).encode()
        binaries[op] = {"binaryList": [{"binPath": f"{stem}.o"}]}
    return files | {
        f"{TBE}/kernel/config/{soc}/binary_info_config.json": json.dumps(binaries).encode()
    }


def make_bomb(path, members):
    """5 MB that expand to 5 GiB. Gzip streams may follow one another."""
    megabyte, each = gzip.compress(bytes(1 << 20)), 5120 // members
    with path.open("wb") as file:
        for number in range(members):
            member = tarfile.TarInfo(f"v/op_impl/{number}")
            member.size = each << 20
            file.write(gzip.compress(member.tobuf()) + megabyte * each)
    return path
