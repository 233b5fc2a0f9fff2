"""What a team's CI does with the command: gates, expected failures, shards, resuming, and digests.

usage: pipeline.py ISOKERN
"""

import json
import os
import pty
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

from command import ISOKERN, isokern

CPU = ["conform", "--device", "cpu"]
CASES = ["--filter", "control/exits*", "--filter", "memory/transfers"]
NO_COMPILER = {"ISOKERN_CC": "false"}  # which fails the two cases that have a kernel


def cases_in(path):
    return {case["name"]: case for case in json.loads(Path(path).read_text())["devices"][0]["cases"]}


class Pipeline(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)

    def test_a_gate_fails_only_on_what_is_new(self):
        isokern(0, *CPU, *CASES, "--json", "sound.json")
        isokern(1, *CPU, *CASES, "--json", "broken.json", env=NO_COMPILER)
        isokern(1, *CPU, *CASES, "--baseline", "broken.json", env=NO_COMPILER)
        self.assertIn("gate: passed", isokern(0, *CPU, *CASES, "--baseline", "broken.json", "--gate", env=NO_COMPILER))
        printed = isokern(1, *CPU, *CASES, "--baseline", "sound.json", "--gate", env=NO_COMPILER)
        self.assertIn("gate: FAILED: 2 cases broke", printed)
        replacing = ["--baseline", "sound.json", "--gate", "--json", "./sound.json"]
        self.assertIn("names the baseline", isokern(2, *CPU, *replacing))
        self.assertIn("requires --baseline", isokern(2, *CPU, "--gate"))

    def test_expected_failures_pass_and_an_unexpected_pass_is_reported(self):
        Path("known.txt").write_text("# no compiler yet\ncpu control/exits*  # both variants\n\nmemory/*\n")
        options = [*CPU, *CASES, "--expected-failures", "known.txt"]
        printed = isokern(0, *options, "--junit", "run.xml", "--json", "run.json", env=NO_COMPILER)
        self.assertIn("2 failed (2 expected)", printed)
        self.assertIn("Unexpected pass on cpu, line 4: memory/transfers", printed)
        self.assertEqual(ElementTree.parse("run.xml").getroot().get("failures"), "0")
        self.assertTrue(cases_in("run.json")["control/exits"]["expected"])
        Path("known.txt").write_text("control/exits\nopencl control/*\n")
        self.assertIn("2 failed (1 expected)", isokern(1, *options, env=NO_COMPILER))
        Path("known.txt").write_text("control/exits\ncontrol/exist\n")
        self.assertIn('known.txt as the expected failures: line 2: "control/exist" matches no', isokern(2, *options))

    def test_shards_cover_each_case_once(self):
        listing = ["conform", "--list", "--fuzz", 1]
        parts = [isokern(0, *listing, "--shard", f"{k}/3").split() for k in (1, 2, 3)]
        self.assertEqual(len(set(sum(parts, []))), len(sum(parts, [])))
        self.assertLessEqual(set(isokern(0, *listing).split()), set(sum(parts, [])))
        for wrong in ("0/2", "3/2", "2", "1/", "a/b"):
            self.assertIn("expected K/N", isokern(2, "conform", "--shard", wrong))

    def test_merged_shards_give_the_whole_run(self):
        isokern(0, *CPU, *CASES, "--json", "whole.json")
        for k in (1, 2, 3, 4):
            isokern(0, *CPU, *CASES, "--shard", f"{k}/4", "--json", f"{k}.json")
        shards = ["3.json", "1.json", "4.json", "2.json"]
        self.assertIn("merge: 3 passed", isokern(0, "merge", *shards, "--json", "all.json"))
        self.assertEqual(list(cases_in("all.json")), list(cases_in("whole.json")))
        isokern(0, "merge", *shards, "--baseline", "whole.json", "--gate")
        printed = isokern(2, "merge", *shards[1:], "--baseline", "whole.json", "--gate", "--junit", "run.xml")
        self.assertIn("lacks shard 3 of 4", printed)
        self.assertNotIn("gate: passed", printed)
        self.assertEqual(ElementTree.parse("run.xml").getroot().get("failures"), "1")
        Path("2.json.partial").touch()
        self.assertIn("2.json is older than", isokern(2, "merge", *shards))
        self.assertIn("are both shard 3", isokern(2, "merge", *shards, "3.json"))
        isokern(0, *CPU, *CASES[:2], "--shard", "3/4", "--json", "3.json")
        self.assertIn("shards of different runs", isokern(2, "merge", *shards))

    def test_a_killed_run_is_resumed(self):
        Path("run.json").write_text("an earlier report")
        options = [*CPU, *CASES, "--filter", "limits/clock/wrap", "--jobs", "1", "--json", "run.json"]
        journal = Path("run.json.partial")
        with subprocess.Popen([ISOKERN, *options], stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not (journal.exists() and journal.read_text().count("\n") == 4):
                time.sleep(0.01)
            process.kill()
        self.assertEqual(Path("run.json").read_text(), "an earlier report")
        with journal.open("a") as torn:
            torn.write('{"name":"limits/clo')
        self.assertIn("did not end", isokern(2, "merge", journal, "--json", "kept.json"))
        self.assertEqual(len(cases_in("kept.json")), 3)
        self.assertIn("cannot resume", isokern(2, *options, "--resume", "--bare"))

        printed = isokern(0, *options, "--resume")
        self.assertIn("resuming after 3 passed", printed)
        self.assertIn("conform: 4 passed", printed)
        self.assertEqual(cases_in("run.json")["control/exits"], cases_in("kept.json")["control/exits"])
        self.assertFalse(journal.exists())

    def test_the_results_of_another_build_are_not_resumed(self):
        options = [*CPU, *CASES, "--json", "run.json", "--resume"]
        isokern(0, *options)
        Path("run.json.partial").write_text(json.dumps(json.loads(Path("run.json").read_text())))
        self.assertIn("starts again", isokern(0, *options, env={"LD_PRELOAD": "libresolv.so.2"}))

    def test_a_terminal_is_told_the_time_left(self):
        screen, terminal = pty.openpty()
        subprocess.run([ISOKERN, *CPU, *CASES], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
        self.assertRegex(os.read(screen, 4096).decode(), r"2 of 3 cases, 0 failed; about \d+:\d\d left")
        self.assertNotIn("left", isokern(0, *CPU, *CASES))

    def test_digests_are_as_the_manual_defines_them_and_compare_machines(self):
        cases = ["--filter", "floats/subnormal", "--filter", "control/exits"]
        isokern(0, *CPU, *cases, "--json", "a.json")
        isokern(0, "conform", "--device", "reference", *cases, "--json", "b.json")
        expected = 0xCBF29CE484222325
        for byte in struct.pack("<2f", 2**-127, 2):
            expected = (expected ^ byte) * 0x100000001B3 % 2**64
        digest = cases_in("a.json")["floats/subnormal"]["digest"]
        self.assertEqual(digest, f"{expected:016x}")
        self.assertIn("the same bits", isokern(0, "compare", "a.json", "b.json"))
        Path("b.json").write_text(Path("b.json").read_text().replace(digest, "0" * 16))
        self.assertIn("floats/subnormal: 0000000000000000", isokern(1, "compare", "a.json", "b.json"))
        self.assertIn("has no digest", isokern(2, "compare", "a.json"))


unittest.main(argv=sys.argv[:1])
