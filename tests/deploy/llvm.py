"""The helper process that runs LLVM for `cpu`. usage: llvm.py FOLDER_OF_PROGRAMS MOCK_HIP [TEST]..."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import ISOKERN, PROCESS, Case, devices, main

LIB = ISOKERN.parent.parent / "lib"


def helpers_of(process):
    found = subprocess.run(["pgrep", "-P", str(process.pid)], stdout=subprocess.PIPE, check=True)
    return [int(pid) for pid in found.stdout.split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Llvm(Case):
    def setUp(self):
        super().setUp()
        self.env["ISOKERN_CACHE_SIZE"] = 0
        if "ISOKERN_LLVM" in os.environ:
            self.env["ISOKERN_LLVM"] = os.environ["ISOKERN_LLVM"]
        if "libLLVM" not in self.isokern("devices"):
            self.skipTest("there is no libLLVM")

    def paused(self, **env):
        """A program that has compiled one kernel, and compiles another when its input ends; and its helper."""
        process = self.start([PROCESS, "paused"], stdin=subprocess.PIPE, **env)
        self.assertEqual(process.stdout.readline(), "paused\n")
        (helper,) = helpers_of(process)
        return process, helper

    def assert_ends(self, pid):
        for _ in range(600):
            if not is_running(pid):
                return
            time.sleep(0.1)
        self.fail("the helper lives on")

    def moved(self):
        """The environment of a copy of the library, and the path of its helper."""
        lib = self.folder / "moved lib"
        shutil.copytree(LIB / "isokern", lib / "isokern")
        for library in LIB.glob("libisokern.so*"):
            shutil.copy(library, lib)
        return {"LD_LIBRARY_PATH": lib}, lib / "isokern/isokern-llvm"

    def test_no_c_compiler_is_needed_and_no_file_is_left(self):
        run = self.work("plain", 100, PATH=self.folder)
        self.assertGreater(run.compilations, 0)
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertEqual(run.hash, self.work("plain", 100, ISOKERN_LLVM="off").hash)

    def test_it_works_beside_the_llvm_of_an_opencl_driver(self):
        for device in devices():
            if device["backend"] == "opencl":
                self.assertIn("done", self.finish(self.start([PROCESS, "after", device["id"]])))

    def test_without_either_compiler_the_error_names_both(self):
        text = self.work("plain", 100, status=1, PATH=self.folder, ISOKERN_LLVM="off").text
        self.assertRegex(text, "libLLVM.*C compiler")

    def test_a_file_that_is_no_llvm_is_named(self):
        self.assertIn("is a folder", self.work("plain", 100, status=1, ISOKERN_LLVM=self.folder).text)
        self.assertIn("no such file", self.work("plain", 100, status=1, ISOKERN_LLVM="/no/libLLVM.so").text)
        text = self.work("plain", 100, status=1, ISOKERN_LLVM=LIB / "libisokern.so").text
        self.assertRegex(text, "(?s)libisokern.so.*no LLVM 15")

    def test_a_closed_standard_stream_stays_closed(self):
        process = self.start(["sh", "-c", 'exec "$0" paused 2>&-', PROCESS], stdin=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), "paused\n")
        self.assertFalse(Path(f"/proc/{process.pid}/fd/2").is_symlink())
        self.assertIn("done", self.finish(process))

    def test_the_helper_ends_with_the_program(self):
        process, helper = self.paused()
        self.finish(process)
        self.assertFalse(is_running(helper))

    def test_the_helper_ends_with_a_killed_program(self):
        process, helper = self.paused()
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.assert_ends(helper)

    def test_a_killed_helper_is_replaced(self):
        process, helper = self.paused()
        os.kill(helper, signal.SIGKILL)
        self.assertIn("done", self.finish(process))

    def test_an_idle_helper_ends_and_is_replaced(self):
        process, helper = self.paused()
        self.assert_ends(helper)
        self.assertIn("done", self.finish(process))

    def test_a_hung_helper_is_timed_out(self):
        process, helper = self.paused(ISOKERN_COMPILE_TIMEOUT=3)
        os.kill(helper, signal.SIGSTOP)
        self.assertIn("ISOKERN_COMPILE_TIMEOUT", self.finish(process, 1))
        self.assertFalse(is_running(helper))

    def test_the_helper_moves_with_the_library(self):
        env, helper = self.moved()
        process, pid = self.paused(**env)
        self.assertEqual(Path(f"/proc/{pid}/exe").readlink(), helper)
        self.finish(process)

    def test_a_helper_that_always_dies_is_quoted(self):
        env, helper = self.moved()
        self.script("dying", "echo out of luck >&2; kill -SEGV $$").replace(helper)
        text = self.work("plain", 100, status=1, **env).text
        self.assertRegex(text, "(?s)ISOKERN_LLVM.*out of luck")


if __name__ == "__main__":
    main()
