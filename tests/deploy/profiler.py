"""The profiler, on every device. usage: profiler.py FOLDER_OF_PROGRAMS MOCK_HIP [TEST]..."""

import json
import re

from harness import PROCESS, Case, devices, main

TOOL = PROCESS.parent.parent / "tests" / "profiler" / "librocprofiler-sdk-tool.so"
ODD_NAME = 'step "é"\\\n'


class Profile(Case):
    def run_profiled(self, status=0, **env):
        return self.finish(self.start([PROCESS, "profiled", ODD_NAME], **env), status)

    def test_the_table_lists_kernels_under_calls_and_regions(self):
        for device in ["reference", *(each["id"] for each in devices())]:
            with self.subTest(device):
                text = self.run_profiled(ISOKERN_PROFILE=' "On" ', ISOKERN_DEVICE=device)
                time = r" +[\d.]+ [num]?s"
                note = r" \[\d+ lanes\]" if device == "cpu" else ""
                # Five launches, each of which reads and writes 1000 floats.
                scale = rf"scale \(process.cpp:\d+\){note}"
                self.assertRegex(text, rf"(?m)^ +5({time}){{4}} +40.0 kB.* 1{time}.*   {scale}$")
                self.assertRegex(text, r'(?m)^ +5 .* 40.0 kB .* step "é"\\\? \(process.cpp:\d+\)$')
                self.assertRegex(text, rf"(?m)^ +3 .* sum \(process.cpp:\d+\)\n +3 .*   reduce{note}$")
                self.assertRegex(text, rf"(?m)^ +2 .* replay \(process.cpp:\d+\)\n +2 .*   process.cpp:\d+{note}$")
                self.assertRegex(text, r"(?m)^ +1 .* 4.00 kB .* copy to device \(process.cpp:\d+\)$")
                for row in ("allocate", "wait", "copy to host", "total"):
                    self.assertIn(f" {row}", text)
                self.assertEqual(text.count("isokern profile"), 1)

    def test_the_trace_has_a_track_for_each_thread_and_queue(self):
        for device in devices():
            with self.subTest(device["id"]):
                text = self.run_profiled(ISOKERN_PROFILE="a trace.%p.JSON", ISOKERN_DEVICE=device["id"])
                self.assertNotIn("isokern profile", text)
                [path] = self.folder.glob("a trace.[0-9]*.JSON")
                events = json.loads(path.read_text())["traceEvents"]
                path.unlink()
                names = {(e["pid"], e["tid"], e["name"]): e["args"]["name"] for e in events if e["ph"] == "M"}
                groups = {pid: name for (pid, _, kind), name in names.items() if kind == "process_name"}
                tracks = {}
                for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"])):
                    track = groups[event["pid"]], names[event["pid"], event["tid"], "thread_name"]
                    tracks.setdefault(track, []).append(event)

                def where(name, group, tracks=tracks):
                    return [t for (g, t), slices in tracks.items() for e in slices if g == group and e["name"] == name]

                self.assertEqual(len(where("scale", device["id"])), 5)
                self.assertEqual(len(where(ODD_NAME, "host")), 5)
                self.assertNotEqual(where("aside", "host")[0], where("scale", "host")[0])
                self.assertRegex(where("scale", device["id"])[0], "^queue 0")
                self.assertRegex(where("aside", device["id"])[0], "^queue 1")
                # The slices of a thread nest, as Perfetto requires.
                for slices in (slices for (group, _), slices in tracks.items() if group == "host"):
                    ends = []
                    for event in slices:
                        ends = [end for end in ends if end > event["ts"]]
                        ends.append(event["ts"] + event["dur"])
                        self.assertLessEqual(ends[-1], min(ends) + 0.002)

    def test_a_bad_setting_is_refused_at_once(self):
        self.assertRegex(self.run_profiled(1, ISOKERN_PROFILE="trace.txt"), "process.cpp:.*ends in .json")
        self.assertRegex(self.run_profiled(1, ISOKERN_PROFILE="absent/trace.json"), "ISOKERN_PROFILE: .*absent")
        for off in ("0", "", None):
            self.assertEqual(self.run_profiled(ISOKERN_PROFILE=off), "done profiled\n")

    def test_of_two_children_only_that_forked_before_any_use_reports(self):
        text = self.finish(self.start([PROCESS, "fork"], ISOKERN_PROFILE=1))
        self.assertEqual(len(re.findall(r"isokern profile.*; cpu", text)), 2)

    def test_rocprof_gets_ranges(self):
        (self.folder / "librocprofiler-sdk-roctx.so").symlink_to(TOOL)
        text = self.run_profiled(LD_PRELOAD=TOOL, LD_LIBRARY_PATH=self.folder)
        self.assertRegex(text, re.escape(f"[{ODD_NAME}") + r"\[scale \(process.cpp:\d+\)\]\]")
        self.assertEqual(text.count("["), text.count("]"))


if __name__ == "__main__":
    main()
