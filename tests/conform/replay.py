"""ISOKERN_CAPTURE, `isokern replay`, and reproducers of launches that are right, on every device.

usage: replay.py ISOKERN SAXPY
"""

import json
import sys
import tempfile
from pathlib import Path

from command import CLANG, build_reproducer, isokern, run

# Parameters that spill, arrays that are staged, views that overlap, NaNs of each size, groups, a log, tiles for
# parallel loops, and the digits of exact sums.
CASES = ["arguments/521-written-arrays", "memory/aliasing", "floats/f16", "groups/barrier/33", "checks/no-false-report"]
CASES += ["nested/loops/phases", "atomics/exact-sums/f32/many"]

devices = [entry for entry in json.loads(isokern(0, "devices", "--json"))["devices"] if entry["id"] != "reference"]

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    assert run([sys.argv[2]], {"ISOKERN_CAPTURE": str(folder / "own")}).returncode == 0
    saved = sorted((folder / "own").glob("*.ikr"))
    assert isokern(0, "replay", saved[-1]).count("passed on") == len(devices) + 1
    timed = isokern(0, "bench", saved[-1], "--device", "cpu", "--quick")
    assert saved[-1].stem in timed and "GB/s" in timed, timed
    refused = run([sys.argv[2]], {"ISOKERN_CAPTURE": str(saved[0] / "below-a-file")})
    assert refused.returncode != 0 and "set ISOKERN_CAPTURE to a writable folder" in refused.stdout, refused.stdout

    (folder / "short.ikr").write_bytes(saved[-1].read_bytes()[:-1])
    assert "short.ikr: it is damaged" in isokern(2, "replay", folder / "short.ikr")
    assert "not an .ikr file" in isokern(2, "replay", __file__)
    assert "cannot open" in isokern(2, "replay", folder / "missing.ikr")
    assert "unknown device" in isokern(2, "replay", saved[-1], "--device", "tpu")

    for number, case in enumerate(CASES):
        launches = folder / str(number)
        isokern(0, "conform", "--device", "reference", "--filter", case, env={"ISOKERN_CAPTURE": str(launches)})
        isokern(0, "replay", max(launches.glob("*.ikr"), key=lambda path: path.stat().st_size), "--report", launches)
        for device in devices:
            # HIP's reproducer is built for AMD's platform, and that of LLVM's code by clang.
            if "on CUDA" in device["driver"] or ("libLLVM" in device["driver"] and not CLANG):
                print(f"{case}: the reproducer of {device['id']} cannot be built here")
                continue
            (report,) = launches.glob(device["id"].replace(":", "-") + "-*")
            result = run([build_reproducer(report)])
            assert result.returncode == 0 and "PASS" in result.stdout, f"{case} on {device['id']}:\n{result.stdout}"
