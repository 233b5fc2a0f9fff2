"""`isokern precompile`, and running from a bundle. usage: bundles.py FOLDER_OF_PROGRAMS MOCK_HIP [TEST]..."""

import os
import platform
import re
import struct

from harness import DATA, WORKLOAD, Case, devices, main, reframed

ON_X86 = platform.machine() == "x86_64"


def target_of(device):
    if device["driver"].endswith("SPIR-V"):
        return "spirv"
    if device["backend"] in ("cuda", "hip"):
        return device["backend"] + ":" + device["driver"].split(", ")[-1]
    return "cpu" if device["id"] == "cpu" else None


class Bundles(Case):
    def precompile(self, *arguments, targets=("cpu",), name="app.ikb", **env):
        self.isokern("precompile", *(f"--target={t}" for t in targets), "-o", name, "--", WORKLOAD, *arguments, **env)
        return self.folder / name

    def from_bundle(self, bundle, *arguments, **env):
        alone = {"ISOKERN_JIT": "off", "ISOKERN_CACHE_SIZE": 0, "PATH": "/absent"}
        return self.work(*arguments, **({"ISOKERN_BUNDLE": bundle} | alone | env))

    def check_other_sizes(self, mode, size, others):
        for device in (device for device in devices() if target_of(device)):
            # One instruction set, to halve the time; the default has tests of its own.
            target = "cpu:x86-64" if ON_X86 and device["id"] == "cpu" else target_of(device)
            bundle = self.precompile(mode, size, targets=[target])
            for n in (size, *others):
                with self.subTest(device=device["id"], n=n):
                    expected = self.work(mode, n, ISOKERN_DEVICE="reference" if n < 2000 else "cpu").hash
                    path = {"PATH": os.environ["PATH"]} if target == "spirv" else {}  # PoCL runs a linker
                    run = self.from_bundle(bundle, mode, n, ISOKERN_DEVICE=device["id"], **path)
                    self.assertEqual(run[:2], (expected, 0))

    def test_other_sizes_and_values_need_no_compiler(self):
        self.check_other_sizes("plain", 1000, (1, 7, 100003))

    def test_nor_do_other_strides_graphs_or_checks(self):
        self.check_other_sizes("views", 100, (1, 33))

    def test_nor_do_library_kernels_whose_tiles_would_differ(self):
        self.check_other_sizes("library", 12, (2, 300, 1025, 70001))

    def test_another_class_of_size_still_gets_code_for_its_layout(self):
        self.check_other_sizes("transposed", 41, (101,))
        self.check_other_sizes("transposed", 101, (41,))
        small = self.precompile("transposed", 41)
        self.assertEqual(self.from_bundle(small, "transposed", 101).loads, 2)  # that, beside the general variant
        large = self.precompile("transposed", 101)
        self.assertIn("1 any size", self.isokern("precompile", "--list", large))

    def test_a_compiler_is_started_only_once_the_general_variant_has_done_much_work(self):
        bundle = self.precompile("toil", 1)
        env = {"ISOKERN_BUNDLE": bundle, "ISOKERN_CACHE_SIZE": 0}
        self.assertEqual(self.work("toil", 10000, **env).compilations, 0)
        self.assertEqual(self.work("toil", 100, "strided", **env).compilations, 0)
        long = self.work("toil", 10000, "strided", **env)
        self.assertEqual(long.compilations, 1)
        bare = self.work("toil", 10000, "strided", PATH="/absent", ISOKERN_LLVM="off", **env)
        self.assertEqual(bare[:2], (long.hash, 0))

    def test_a_miss_names_the_kernel_and_its_line(self):
        bundle = self.precompile("plain", 5)
        text = self.from_bundle(bundle, "plain", 5, "new\nname", status=1).text
        self.assertRegex(text, r'workload.cpp:\d+: launch: ISOKERN_JIT is off, and the kernel "new\?name" is not')
        self.assertIn("set ISOKERN_BUNDLE", self.from_bundle(None, "plain", 5, status=1).text)
        self.assertIn("expected 1, 0, on or off", self.from_bundle(None, "plain", 5, status=1, ISOKERN_JIT="2").text)
        self.assertIn("ISOKERN_JIT is off", self.from_bundle(None, "plain", 5, status=1, ISOKERN_JIT=0).text)
        for on in (1, "on"):
            self.assertEqual(self.work("plain", 5, ISOKERN_JIT=on, ISOKERN_CACHE_SIZE=0).compilations, 2)
        self.from_bundle(None, "plain", 5, ISOKERN_DEVICE="reference")

    def test_a_program_loads_several_also_the_one_that_is_being_made(self):
        first = self.precompile("--load", "a.ikb", "helper", 4, name="a.ikb")
        second = self.precompile("helper", 4, "edited", name="b.ikb")
        self.assertIn("last 81", self.from_bundle(None, "--load", first, "--load", second, "helper", 10, "edited").text)
        self.assertIn("last 18", self.from_bundle(second, "--load", first, "helper", 10).text)

    def test_a_workload_may_be_several_processes_and_keeps_its_arguments(self):
        both = self.script("both", 'test "$2" = "[a, b]" && "$1" helper 4 && "$1" helper 4 edited')
        self.isokern("precompile", "-o", "app.ikb", "--", both, WORKLOAD, "[a, b]", ISOKERN_JIT="off")
        for word in ("", "edited"):
            self.from_bundle(self.folder / "app.ikb", "helper", 9, word)

    def test_code_for_one_target_never_reaches_another(self):
        gpu = self.amd_gpu("gfx906")
        bundle = self.precompile("helper", 4, targets=["hip:gfx906", "hip:gfx942"], **gpu)
        for name in ("gfx906", "gfx942"):
            self.assertEqual(self.from_bundle(bundle, "helper", 9, **self.amd_gpu(name))[1:3], (0, 1))
        text = self.from_bundle(bundle, "helper", 4, status=1, **self.amd_gpu("gfx908")).text
        self.assertIn("passed over on hip:0: it is for hip:gfx906, hip:gfx942, and the device needs hip:gfx908", text)
        run = self.work("helper", 4, ISOKERN_BUNDLE=bundle, ISOKERN_CACHE_SIZE=0)
        self.assertEqual((run.compilations, run.text.count("passed over on cpu")), (1, 1))

    def test_one_of_another_release_is_passed_over_and_still_listed(self):
        bundle = self.precompile("helper", 4)
        good = bundle.read_bytes()
        older = reframed(good, lambda text, data: (re.sub(rb'"release":"[^"]*', b'"release":"0.0.1', text), data))
        later = good[:8] + struct.pack("<Q", 2) + good[16:]
        unloadable = reframed(good, lambda text, data: (text, data.replace(b"\x7fELF", b"\x7fELK")))
        for contents, reason in ((older, "from isokern 0.0.1"), (later, "has format 2"), (unloadable, "ELF")):
            bundle.write_bytes(contents)
            run = self.work("helper", 4, ISOKERN_BUNDLE=bundle, ISOKERN_CACHE_SIZE=0)
            self.assertEqual((run.compilations, run.text.count("passed over")), (1, 1), run.text)
            self.assertRegex(self.from_bundle(bundle, "helper", 4, status=1).text, "ISOKERN_JIT is off.*" + reason)
        listing = self.isokern("precompile", "--list", DATA / "format1.ikb")
        self.assertRegex(listing, r"passes it over\nhip:gfx906: 2 variants.*\n  \S*workload.cpp:\d+: 1 general")

    def test_one_that_is_damaged_or_missing_is_an_error(self):
        bundle = self.precompile("helper", 4)
        bundle.write_bytes(bundle.read_bytes()[:-9])
        with open(self.folder / "huge", "wb") as huge:
            huge.truncate(1 << 36)
        for path, reason in ((bundle, "damaged"), ("huge", "not a bundle"), ("absent", "No such"), (".", "a folder")):
            self.assertRegex(self.work("helper", 4, status=1, ISOKERN_BUNDLE=path).text, "ISOKERN_BUNDLE: .*" + reason)
            self.assertRegex(self.work("--load", path, status=1).text, r"workload.cpp:\d+: load_bundle: .*" + reason)
            self.assertIn(reason, self.isokern("precompile", "--list", path, status=2))

    def test_the_default_is_portable_and_is_listed(self):
        listing = self.isokern("precompile", "--list", self.precompile("plain", 5, "my\x1bname", targets=[]))
        sections = re.findall(r"^(\S+): \d+ variants", listing, re.MULTILINE)
        self.assertEqual(sections, ["cpu:x86-64", "cpu:x86-64-v3"] if ON_X86 else ["cpu:armv8-a", "cpu:armv8.1-a"])
        self.assertRegex(listing, r'workload.cpp:\d+ "my\?name": 1 any integers, 1 checked, 1 general, 1 seen')

    def test_gpu_targets_need_no_gpu(self):
        for target in ("cuda:sm_90", "hip:gfx90a", "spirv"):
            with self.subTest(target):
                probe = self.isokern("precompile", "--target", target, "-o", "x", "--", "true", status=2)
                if "launched no kernel" not in probe:
                    self.skipTest(probe)
                bundle = self.precompile("plain", 9, targets=[target])
                self.assertRegex(self.isokern("precompile", "--list", bundle), rf"\n{target}: \d+ variants")

    def test_a_failure_leaves_the_old_bundle(self):
        old = self.precompile("helper", 4).read_bytes()
        for words, reason in (
            (["--", "false"], "false exited with status 1"),
            (["--", "true"], "launched no kernel"),
            (["--", "./absent"], "cannot run ./absent"),
            ([], "expected `isokern precompile"),
            (["--target", "tpu", "--", "true"], "unknown target"),
            (["--target", "cpu:native", "--", "true"], "expected one of cpu, cpu:"),
            (["--target", "cuda", "--", "true"], "--target cuda: "),
            (["--target", "cuda:sm_999", "--", "true"], "--target cuda:sm_999: "),
            (["--target", "hip:gfx1", "--", "true"], "--target hip:gfx1: "),
        ):
            self.assertIn(reason, self.isokern("precompile", "-o", "app.ikb", *words, status=2))
        self.assertIn("absent/x", self.isokern("precompile", "-o", "absent/x", "--", "touch", "ran", status=2))
        self.assertEqual((self.folder / "app.ikb").read_bytes(), old)
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["app.ikb", "the cache"])


if __name__ == "__main__":
    main()
