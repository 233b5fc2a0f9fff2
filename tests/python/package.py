"""The Python package, as pip has installed it. `./dev packages` runs this."""

import subprocess
import sys
import unittest
from dataclasses import astuple
from pathlib import Path

import isokern

SCRIPT = Path(sys.executable).with_name("isokern")


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class Package(unittest.TestCase):
    def test_the_paths_exist_and_are_printed(self):
        listing = output_of(sys.executable, "-m", "isokern")
        for path in astuple(isokern.paths()):
            self.assertTrue(path.exists(), path)
            self.assertIn(str(path), listing)
        self.assertTrue(Path(output_of(sys.executable, "-m", "isokern", "cmake"), "isokern-config.cmake").exists())

    def test_the_script_is_the_command(self):
        self.assertIn(isokern.__version__, output_of(SCRIPT, "--version"))
        self.assertEqual(subprocess.run([SCRIPT, "conform", "--device", "absent"], capture_output=True).returncode, 2)

    def test_the_library_loads(self):
        isokern.load()
        self.assertIn(str(isokern.paths().lib), Path("/proc/self/maps").read_text())

    def test_one_device_is_the_default(self):
        devices = {device.id: device for device in isokern.devices()}
        self.assertTrue(devices["cpu"].exact)
        self.assertEqual(sum(device.is_default for device in devices.values()), 1)

    def test_the_suite_gives_a_verdict(self):
        cpu = next(device for device in isokern.devices() if device.id == "cpu")
        verdict = isokern.conform(cpu, filter=["memory/*", "*/known-answers"])
        self.assertTrue(verdict, verdict.text)
        self.assertEqual(verdict.report["version"], isokern.__version__)

    def test_a_run_that_cannot_start_raises(self):
        with self.assertRaisesRegex(isokern.Error, "absent"):
            isokern.conform("absent")
        with self.assertRaisesRegex(isokern.Error, "--list"):
            isokern.conform("cpu", filter="--list")


if __name__ == "__main__":
    unittest.main()
