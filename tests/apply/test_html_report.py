"""report.html in a real browser."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from support.project import needs, shipped_scenario

NAME = "<img src=x onerror=document.title=1> [a]"
LOOK = """<script>addEventListener("load", () => {
  const all = selector => [...document.querySelectorAll(selector)];
  all("details").forEach(section => section.open = true);
  document.body.dataset.seen = JSON.stringify({
    title: document.title,
    sections: all("#verdict, h2").map(node => node.textContent),
    text: document.body.innerText,
    fetched: performance.getEntriesByType("resource").length,
    curves: all("svg").map(svg =>
      [...svg.querySelectorAll(".series path")].filter(p => p.getBBox().width > 100).length),
    thumbnails: all("img").map(image => image.naturalWidth),
    colours: [getComputedStyle(document.body).backgroundColor,
              getComputedStyle(all("svg text")[0]).fill],
    rerun: all(".rerun")[0].textContent,
    overflows: document.documentElement.scrollWidth > innerWidth,
  });
})</script>"""


def look_at(page, folder, *, dark):
    browser = needs(shutil.which("chromium"), "chromium")
    # Alone, without the report's other files.
    (folder / "page.html").write_text(page.read_text() + LOOK)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += [
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={folder}/profile",
        f"--blink-settings=preferredColorScheme={int(not dark)}",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.run(
        [browser, *flags, "--dump-dom", (folder / "page.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    ).stdout
    return json.loads(html.unescape(re.search('data-seen="([^"]*)"', dom)[1]))


@pytest.mark.slow
@pytest.mark.end_to_end
def test_the_comparison_of_the_quickstarts_vendors(tmp_path):
    project = shipped_scenario(tmp_path, "compare")
    project.file.write_text(project.file.read_text().replace("name: digits", f'name: "{NAME}"'))
    report = project.apply()
    assert report.exit_code == 1
    assert report.cases[0].comparisons["top1"].ratio == pytest.approx(189 / 194)

    light, dark = (
        look_at(project.out / "report.html", tmp_path, dark=dark) for dark in (False, True)
    )
    assert light["sections"][0].startswith("failed (emulated)")
    assert light["sections"][1:] == [
        "Targets",
        "First candidates",
        "Cases",
        "Throughput against batch size",
        "Environment",
    ]
    assert light["title"] == "compare: failed"
    assert light["fetched"] == 0
    assert not light["overflows"]
    assert light["curves"] == [2] * 5  # both sides, in two charts for each case and one across them
    assert set(light["thumbnails"]) == {8}
    for expected in (
        f"{NAME}-b16",
        "-1.58 points",
        report.cases[0].changed_predictions[0],
        "Candidate against baseline",
    ):
        assert expected in light["text"]
    brightness = [
        [int(re.search(r"\d+", colour)[0]) for colour in seen["colours"]] for seen in (light, dark)
    ]
    assert (
        brightness[0][0] > 200 > 60 > brightness[0][1]
        and brightness[1][1] > 200 > 60 > brightness[1][0]
    )

    assert project.cli(*shlex.split(light["rerun"])[1:], "--no-speed").returncode == 1
    assert [case["name"] for case in project.report()["cases"]] == [f"{NAME}-b1"]
