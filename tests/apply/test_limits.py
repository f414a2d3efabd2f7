"""Input past a stated limit is refused by name, by a process that may take only 2 GB."""

import os
import resource
import struct
import zlib
from functools import partial

import pytest
from PIL import Image

from support.models import make_onnx
from support.packages import make_bomb, make_runfile, vendor_files

pytestmark = pytest.mark.slow  # a new interpreter for each
CAP = partial(resource.setrlimit, resource.RLIMIT_AS, (2 << 30, 2 << 30))


def refusal(project):
    done = project.cli(
        "apply", project.file, preexec_fn=CAP, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    assert done.returncode == 2, done.stderr
    assert "limit" in done.stderr
    return done.stderr


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk))


@pytest.mark.parametrize("library", ["pillow", "opencv"])
def test_an_image(project, library):
    if library == "pillow":
        Image.new("L", (40_000, 1)).save(project / "images/a.png")
    else:
        (project / "images/a.png").write_bytes(png_header(20_000, 20_000))
    steps = [{"resize": {"shorter": 256}}, {"center_crop": 224}]
    data = {"kind": "images", "path": "images", "library": library, "preprocess": steps}
    project.write(
        datasets={"d": data}, models=[{"path": make_onnx(project / "m.onnx"), "dataset": "d"}]
    )
    assert "a.png: has " in refusal(project)


LONG = f"vars: {{v: {'x' * 60_000}}}\n"
TEN_THOUSAND = "".join(f"x-{n}: &n{n} [{', '.join([f'*n{n - 1}'] * 10)}]\n" for n in range(1, 5))
USED = "backend: {name: mine, options: {o: *n4}}"


@pytest.mark.parametrize(
    "text",
    [
        f'{LONG}x-0: &n0 "${{v}}"\n{TEN_THOUSAND}{USED}',
        f"x-0: &n0 {'x' * 60_000}\n{TEN_THOUSAND}{USED}",
        f'{LONG}models: [{{path: "${{v}}${{batch}}", batch: {list(range(1, 9000))}}}]',
        "models: [{path: m.om, targets: {load_ms: {max_regression: 1e999999999%}}}]",
    ],
    ids=["a variable", "an alias", "batches", "a percentage"],
)
def test_a_scenario(project, text):
    project.file.write_text(text)
    assert "nightly.yaml" in refusal(project)


@pytest.mark.parametrize("name", ["d/" * 1500 + "f", "n" * 300], ids=["deep", "long"])
def test_a_members_name(project, name):
    package = make_runfile(project / "v.run", "v", vendor_files("v") | {f"op_proto/{name}": b""})
    assert "v.run: its member" in refusal(project.write(opps=[{"package": package}]))


@pytest.mark.parametrize("members", [1, 5, 5000])
def test_an_archive_that_expands_to_5_gib(project, members):
    make_bomb(project / "v.tar.gz", members)
    assert "v.tar.gz: " in refusal(project.write(opps=[{"package": "v.tar.gz"}]))


def test_a_runfile_is_streamed(project):
    package = make_runfile(
        project / "v.run", "v", vendor_files("v") | {"op_impl/big": bytes(300 << 20)}
    )
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (200 << 20, 200 << 20))
    done = project.write(opps=[{"package": package}]).cli(
        "apply", project.file, preexec_fn=cap, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    assert done.returncode == 0, done.stderr
    assert (project.state / "opp/v/op_impl/big").stat().st_size == 300 << 20
