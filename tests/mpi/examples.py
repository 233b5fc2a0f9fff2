"""The examples of MPI give one hash on any number of ranks and any mix of devices. usage: examples.py BIN MPIRUN"""

import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

BIN, MPIRUN = Path(sys.argv[1]), sys.argv[2]
LISTING = json.loads(subprocess.run([BIN / "isokern", "devices", "--json"], stdout=subprocess.PIPE, check=True).stdout)
DEVICES = [device["id"] for device in LISTING["devices"] if device["exact"]]


def run(*ranks, program="heat3d"):
    """Each rank is a device and the program's arguments."""
    command = [MPIRUN]
    for device, *arguments in ranks:
        command += ["-n", "1", "env", f"ISOKERN_DEVICE={device}", BIN / program, *arguments, ":"]
    return subprocess.run(command[:-1], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)


class Assembly(unittest.TestCase):
    def test_ranks_and_devices_change_no_bit(self):
        mixes = [[device] for device in DEVICES]
        mixes += [[DEVICES[-1 - rank % len(DEVICES)] for rank in range(ranks)] for ranks in (2, 3, 4)]
        hashes = set()
        for mix in mixes:
            result = run(*((device,) for device in mix), program="assembly")
            self.assertEqual(result.returncode, 0, result.stdout)
            hashes.add(re.search(r"hash (\w+)", result.stdout)[1])
        self.assertEqual(len(hashes), 1, hashes)


class Heat(unittest.TestCase):
    def hash_on(self, *devices, side=23):
        result = run(*((device, str(side), "12") for device in devices))
        self.assertEqual(result.returncode, 0, result.stdout)
        for rank, device in enumerate(devices):
            self.assertIn(f"rank {rank} is on {device}\n", result.stdout)
        return re.search(r"hash (\w+)", result.stdout)[1]

    def test_ranks_and_devices_change_no_bit(self):
        expected = self.hash_on("reference")
        self.assertNotEqual(self.hash_on("cpu", side=22), expected)
        for ranks in (1, 2, 3, 4):
            mixes = [[device] * ranks for device in DEVICES if device != "reference"]
            mixes.append([DEVICES[-1 - rank % len(DEVICES)] for rank in range(ranks)])
            for mix in mixes:
                with self.subTest(mix):
                    self.assertEqual(self.hash_on(*mix), expected)

    def test_faces_too_large_to_be_sent_eagerly_change_no_bit(self):
        fast = [device for device in DEVICES if device != "reference"]
        self.assertEqual(self.hash_on(*fast, *fast, side=256), self.hash_on("cpu", side=256))

    def test_ranks_of_one_backend_take_turns_whatever_lies_between_them(self):
        twice = {"OCL_ICD_VENDORS": "pocl.icd", "POCL_DEVICES": "pthread pthread"}
        with mock.patch.dict(os.environ, twice):
            if "opencl:1" not in subprocess.run([BIN / "isokern", "devices"], capture_output=True, text=True).stdout:
                self.skipTest("it needs a PoCL that makes two devices")
            result = run(*((device, "8", "2") for device in ("cpu", "opencl", "cpu", "opencl")))
        self.assertIn("rank 1 is on opencl:0\n", result.stdout)
        self.assertIn("rank 3 is on opencl:1\n", result.stdout)

    def test_ranks_that_differ_in_the_shape_end_with_an_error(self):
        result = run(("cpu", "16"), ("cpu", "16"), ("cpu", "17"))
        self.assertEqual(result.returncode, 1, result.stdout)
        self.assertRegex(result.stdout, r"rank 0 has shape \(16, 16, 16\).*but rank 2 has shape \(17, 17, 17\)")

    def test_a_rank_that_ends_early_ends_the_others(self):
        for early, reason in ((("absent", "16"), "unknown device"), (("cpu", "x"), "usage")):
            result = run(("cpu", "16"), early)
            self.assertNotEqual(result.returncode, 0, result.stdout)
            self.assertIn(reason, result.stdout)
            self.assertIn("rank 1 has dropped this communicator, or ended", result.stdout)

    def test_the_scaling_script_needs_no_settings_and_reports_a_failure(self):
        script = [sys.executable, Path(__file__).parents[2] / "bench" / "scaling.py", BIN / "heat3d"]
        bare = {name: value for name, value in os.environ.items() if not name.startswith("OMPI_")}
        table = subprocess.run([*script, "cpu", "32", "1"], env=bare, capture_output=True, text=True, timeout=300)
        self.assertIn("| 1 | (1, 1, 1) |", table.stdout, table.stderr)
        failure = subprocess.run([*script, "absent"], env=bare, capture_output=True, text=True, timeout=300)
        self.assertEqual(failure.returncode, 1)
        self.assertRegex(failure.stderr, r"(?s)unknown device.*heat3d 384 100 failed:")


unittest.main(argv=sys.argv[:1])
