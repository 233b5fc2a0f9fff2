"""Running programs in a folder of their own, with a cold cache."""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from collections import namedtuple
from pathlib import Path

ISOKERN, WORKLOAD, PROCESS = (Path(sys.argv[1]) / name for name in ("isokern", "isokern_workload", "isokern_process"))
MOCK_HIP = Path(sys.argv[2])
DATA = Path(__file__).parent.parent / "data"

Run = namedtuple("Run", "hash compilations loads text")


def devices():
    listing = json.loads(subprocess.run([ISOKERN, "devices", "--json"], stdout=subprocess.PIPE, check=True).stdout)
    return [device for device in listing["devices"] if device["id"] != "reference"]


def parse(text):
    found = re.search(r"hash (\w+), (\d+) compilations, (\d+) loads", text)
    return Run(found[1], int(found[2]), int(found[3]), text) if found else Run(None, None, None, text)


def reframed(contents, change):
    """The file with its description or its data changed, and a checksum that is right again."""
    version, size = struct.unpack_from("<QQ", contents, 8)
    description, data = change(contents[32 : 32 + size], contents[32 + size : -8])
    body = contents[:8] + struct.pack("<QQQ", version, len(description), len(data)) + description + data
    checksum = 0xCBF29CE484222325
    for byte in body:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return body + struct.pack("<Q", checksum)


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="isokern é 'x' ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.cache = self.folder / "the cache"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("ISOKERN_")}
        self.env |= {"ISOKERN_DEVICE": "cpu", "ISOKERN_CACHE_DIR": self.cache, "TMPDIR": self.folder}

    def start(self, command, preexec_fn=None, stdin=None, **env):
        return subprocess.Popen(
            [str(word) for word in command],
            env={name: str(value) for name, value in (self.env | env).items() if value is not None},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            cwd=self.folder,
            preexec_fn=preexec_fn,
        )

    def finish(self, process, status=0):
        with process:
            try:
                text = process.communicate(timeout=900)[0]
            finally:
                process.kill()
        self.assertEqual(process.returncode, status, text)
        return text

    def work(self, *arguments, status=0, **env):
        return parse(self.finish(self.start([WORKLOAD, *arguments], **env), status))

    def isokern(self, *arguments, status=0, **env):
        return self.finish(self.start([ISOKERN, *arguments], **env), status)

    def script(self, name, text):
        path = self.folder / name
        path.write_text("#!/bin/sh\n" + text + "\n")
        path.chmod(0o755)
        return path

    def amd_gpu(self, architecture):
        """The environment of a mock whose code is only its architecture, and which loads no other."""
        if not MOCK_HIP.is_file():
            self.skipTest("this build's HIP is not AMD's")
        lib = self.folder / "rocm" / "lib"
        if not lib.exists():
            lib.mkdir(parents=True)
            for name in ("libamdhip64.so.6", "libhiprtc.so.6", "libamd_comgr.so.2"):
                (lib / name).symlink_to(MOCK_HIP)
        return {"ROCM_PATH": lib.parent, "MOCK_ARCHITECTURE": architecture, "ISOKERN_DEVICE": "hip"}


def main():
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
