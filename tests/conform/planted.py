"""Plants faults that only large sizes, long runs or rare inputs show. The default run must catch and name each.

usage: planted.py ISOKERN LAYER
"""

import json
import sys
import tempfile
import unittest
from pathlib import Path

from command import isokern, planted, pocl_with_layers

DEVICE = pocl_with_layers()

# The fault, a case of the default run that shows it, the symptom, and words of the detail.
FAULTS = [
    ("copy-cut", "limits/copies/within-array", "leaves elements unwritten", "element 16777216 is"),
    ("grid-cut", "limits/groups/count-of-64", "leaves elements unwritten", "a launch of 65536 groups"),
    ("loop-stops", "limits/loops/range", "gives wrong values", "a loop of 65536 iterations"),
    ("stale-arguments", "limits/counts/launches", "gives wrong values", "element 256 is"),
    ("rare-sqrt", "bulk/f32", "gives wrong values", "sqrt(abs(a)) has the bits"),
    ("never-freed", "limits/memory/dropped-arrays", "leaks memory", "made, filled and dropped"),
    ("ticks", "limits/clock/rate", "keeps wrong time", "by the host's clock"),
]


class Planted(unittest.TestCase):
    def conform(self, status, fault, *options):
        """Returns what the run printed, and its device's results."""
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder) / "run.json"
            options = ["--device", DEVICE, "--il", "source", "--json", results, *options]
            printed = isokern(status, "conform", *options, env=planted(fault))
            return printed, json.loads(results.read_text())["devices"][0]

    def test_each_fault_has_its_symptom(self):
        default_run = isokern(0, "conform", "--list").split()
        for fault, case, symptom, words in FAULTS:
            with self.subTest(fault):
                self.assertIn(case, default_run)
                (result,) = self.conform(1, fault, "--filter", case, "--reruns", 0)[1]["cases"]
                self.assertEqual((result["verdict"], result["symptom"]), ("failed", symptom))
                self.assertIn(words, result["detail"])

    def test_a_failure_that_does_not_repeat_is_flaky(self):
        printed, device = self.conform(1, "first-launch-dropped", "--filter", "floats/subnormal")
        self.assertIn("flaky, in 1 of 10 runs", printed)
        self.assertIn("1 failed (1 flaky)", printed)
        self.assertEqual([(case["runs"], case["passed_runs"]) for case in device["cases"]], [(10, 9)])

    def test_a_failure_that_repeats_is_not(self):
        printed, device = self.conform(1, "flush", "--filter", "floats/subnormal-products")
        self.assertNotIn("flaky", printed)
        self.assertEqual([(case["runs"], case["passed_runs"]) for case in device["cases"]], [(3, 0)])

    def test_a_gate_stops_a_driver_that_has_lost_doubles(self):
        with tempfile.TemporaryDirectory() as folder:
            baseline = Path(folder) / "old.json"
            cases = ["--filter", "arguments/double"]
            isokern(0, "conform", "--device", DEVICE, *cases, "--json", baseline)
            self.conform(0, "gpu-without-fp64", *cases, "--baseline", baseline)
            printed, _ = self.conform(1, "gpu-without-fp64", *cases, "--baseline", baseline, "--gate")
        self.assertIn(f"{DEVICE} has lost fp64; 1 case now skipped", printed)

    def test_the_verdict_names_workarounds_and_a_bare_driver_its_faults(self):
        cases = ["--filter", "faults/rounded-constants/*", "--filter", "faults/*/divergence", "--reruns", 0]
        printed, device = self.conform(0, "", *cases)
        if "Language 3.1" not in device["driver"]:
            self.skipTest("these are faults of PoCL 3.1")
        names = ["rounded-constants", "conditional-barriers"]
        expected = [{"name": name, "needed": True} for name in names]
        if "avx512vl" in Path("/proc/cpuinfo").read_text():  # in force, but none of its cases has run
            expected.append({"name": "bit-merges"})
        self.assertCountEqual(device["workarounds"], expected)
        self.assertIn("rounded-constants was in force, and the driver still needs it", printed)
        printed, device = self.conform(1, "", *cases, "--bare")
        self.assertEqual(device["workarounds"], [])
        self.assertEqual({case["known_fault"] for case in device["cases"]}, set(names))
        self.assertIn("Cases of the known fault conditional-barriers have failed", printed)


unittest.main(argv=sys.argv[:1])
