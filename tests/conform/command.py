"""Running the isokern command, and the reproducers that it writes."""

import json
import os
import re
import shutil
import subprocess
import sys

ISOKERN = sys.argv[1]
CLANG = shutil.which("clang-19") or shutil.which("clang")


def run(command, env=None, **options):
    return subprocess.run(
        command,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=600,
        **options,
    )


def isokern(status, *arguments, env=None):
    result = run([ISOKERN, *map(str, arguments)], env)
    assert result.returncode == status, f"isokern {arguments} gave {result.returncode}:\n{result.stdout}"
    return result.stdout


def build_reproducer(folder):
    """With the command that its first lines give."""
    command = re.search(r" \* +(.*) && ", (folder / "reproduce.c").read_text()).group(1)
    result = run(command, {"CLANG": CLANG or "clang"}, shell=True, cwd=folder)
    assert result.returncode == 0, result.stdout
    return folder / "reproduce"


def planted(fault):
    """The environment that plants a fault with the layer, which is the script's second argument."""
    return {"OPENCL_LAYERS": sys.argv[2], "ISOKERN_TEST_FAULT": fault}


def pocl_with_layers():
    """The id of PoCL's device. Skips the test if there is none, or if the ICD loader has no layers."""
    listing = json.loads(isokern(0, "devices", "--json"))["devices"]
    pocl = "Portable Computing Language"
    device = next((entry["id"] for entry in listing if pocl in entry["driver"]), None)
    # The exit status would not tell: beside ROCm's LLVM, the driver is first loaded in a child process.
    if device is None or pocl in run([ISOKERN, "devices"], planted("crash-on-load")).stdout:
        print("this needs PoCL, and an ICD loader that has layers")
        sys.exit(77)
    return device
