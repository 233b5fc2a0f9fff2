"""Plants faults in a real OpenCL driver. Each must be caught, named and shrunk, and its reproducer must show it.

usage: reports.py ISOKERN LAYER
"""

import json
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from command import build_reproducer, isokern, planted, pocl_with_layers, run

# The fault, a case that shows it, the symptom, and the most items and instructions that may be left.
FAULTS = [
    ("hang", "floats/subnormal-products", "hangs", 1, 5),
    ("crash", "floats/f32", "crashes", 1, 5),
    ("refusal", "integers/u32/bits", "reports an error", 1, 6),
    ("rank-above-1", "index/linear/rank2/padded", "writes nothing", 4, 3),
    ("shifted-argument", "arguments/scalars/general", "gives wrong values", 1, 30),
    ("last-group-dropped", "index/linear/rank1/contiguous", "leaves elements unwritten", 257, 3),
    ("one-item-more", "index/linear/rank1/flipped", "writes where it should not", 1, 3),
    ("index-32-bits", "index/far-apart", "writes where it should not", 2, 3),
    ("no-barrier", "groups/barrier/33", "gives wrong values", 33, 25),
    ("flush", "floats/subnormal-products", "flushes subnormals", 1, 5),
    ("flush-and-say-so", "floats/subnormal-products", "flushes subnormals", 1, 5),
    ("contraction", "floats/f32/contraction", "contracts a * b + c", 1, 10),
    ("floor-truncates", "math/f32/erfc-to-floor", "gives wrong values", 1, 4),
    ("clz-of-zero", "integers/u32/bits", "gives wrong values", 1, 5),
    ("atomic-max-for-add", "atomics/many-items", "gives wrong values", 4, 6),
    ("rare-sqrt", "bulk/f32", "gives wrong values", 1, 30),
]


def check_fault(folder, fault, case, symptom, most_items, most_instructions):
    is_legal = fault == "flush-and-say-so"
    trial = ["--device", device, "--il", "source", "--timeout", 10 if fault == "hang" else 120]
    outputs = ["--report", folder, "--json", folder / "run.json"]
    arguments = ["conform", "--reruns", 0, "--filter", case, *trial, *outputs]
    printed = run([sys.argv[1], *map(str, arguments)], planted(fault))
    (result,) = json.loads((folder / "run.json").read_text())["devices"][0]["cases"]
    if result["verdict"] == "skipped":
        return f"{fault}: skipped, since it {result['detail']}"
    assert printed.returncode == int(not is_legal), printed.stdout
    assert (result["verdict"], result["symptom"]) == ("inexact" if is_legal else "failed", symptom), result

    report = Path(result["report"])
    text = (report / "report.txt").read_text()
    items, instructions = map(int, re.search(r"has (\d+) items?, .* (\d+) instructions", text).groups())
    assert items <= most_items and instructions <= most_instructions, text
    assert ("legal there" if is_legal else "breaks the vendor's specification") in text, text
    assert f"the device {symptom}" in text and "Portable Computing Language" in text, text
    assert "__kernel" in (report / "kernel.cl").read_text() and "-w" in (report / "options.txt").read_text()
    assert ("not_a_builtin" in (report / "build.log").read_text()) == (fault == "refusal")

    isokern(0, "replay", report / "launch.ikr", "--device", device, "--il", "source")
    if fault != "hang":
        assert symptom in isokern(int(not is_legal), "replay", report / "launch.ikr", *trial, env=planted(fault))
    reproducer = build_reproducer(report)
    sound = run([reproducer])
    assert sound.returncode == 0 and "PASS" in sound.stdout, sound.stdout
    assert run([reproducer], planted(fault)).returncode != 0, fault
    return f"{fault}: {symptom}; shrunk to {items} items and {instructions} instructions"


def check_whole_run(folder):
    """The run goes on after a crash, and a baseline shows what broke and what was fixed."""
    cases = ["conform", "--device", device, "--il", "source", "--jobs", 1]
    cases += ["--filter", "floats/f32", "--filter", "control/exits"]
    sound, faulty = folder / "sound.json", folder / "faulty.json"
    isokern(0, *cases, "--json", sound)
    outputs = ["--json", faulty, "--junit", folder / "run.xml", "--html", folder / "run.html"]
    text = isokern(1, *cases, "--baseline", sound, *outputs, env=planted("crash"))
    assert "1 passed, 1 failed" in text and re.search(r"(?is)broke.*floats/f32", text), text
    assert len(ElementTree.parse(folder / "run.xml").findall(".//failure")) == 1
    assert "Segmentation fault" in (folder / "run.html").read_text()
    text = isokern(0, *cases, "--baseline", faulty)
    assert re.search(r"(?is)fixed.*floats/f32", text), text

    text = isokern(1, "conform", "--filter", "control/exits", env=planted("crash-on-load"))
    assert "FAILED driver/load: crashes" in text and "\ncpu: " in text, text
    return "a run goes on after a crash"


def check_legal_limits():
    """What a driver may do: run one kernel in smaller groups than others, or have a GPU with no doubles."""
    case = ["conform", "--device", device, "--filter", "groups/barrier/256"]
    assert "in groups of at most 64 items, not 256" in isokern(1, *case, env=planted("small-groups"))
    seen = json.loads(isokern(0, "devices", "--json", env=planted("gpu-without-fp64")))
    assert next(entry["kind"] for entry in seen["devices"] if entry["id"] == device) == "gpu", seen
    assert seen["default"] != device, seen
    return "a driver's limits are named, and kept to"


device = pocl_with_layers()

with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(3) as pool:
    checks = [pool.submit(check_fault, Path(scratch) / fault[0], *fault) for fault in FAULTS]
    for check in [*checks, pool.submit(check_whole_run, Path(scratch)), pool.submit(check_legal_limits)]:
        print(check.result(), flush=True)
