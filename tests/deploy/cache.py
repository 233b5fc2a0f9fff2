"""The disk cache. usage: cache.py FOLDER_OF_PROGRAMS MOCK_HIP [TEST]..."""

import os
import resource
import shutil
import signal
import time
from pathlib import Path

from harness import WORKLOAD, Case, devices, main, parse, reframed


class Cache(Case):
    def entries(self):
        return sorted(self.cache.glob("*.ikc"))

    def test_a_second_process_compiles_nothing_on_any_device(self):
        expected = self.work("plain", 9, ISOKERN_DEVICE="reference").hash
        self.assertEqual(self.entries(), [])
        for device in devices():
            with self.subTest(device["id"]):
                cold, warm = (self.work("plain", 9, ISOKERN_DEVICE=device["id"]) for _ in range(2))
                self.assertEqual(cold[:3], (expected, 2, 0))
                own_cache = "Portable Computing Language" in device["driver"]
                self.assertEqual(warm[:3], (expected, 2, 0) if own_cache else (expected, 0, 2))

    def test_eight_processes_compile_each_kernel_once_and_a_damaged_entry_is_rebuilt(self):
        runs = [parse(self.finish(process)) for process in [self.start([WORKLOAD, "many", 5]) for _ in range(8)]]
        self.assertEqual(len({run.hash for run in runs}), 1)
        self.assertEqual((sum(run.compilations for run in runs), sum(run.loads for run in runs)), (5, 35))

        short, flipped, swapped, unloadable, whole = self.entries()
        os.truncate(short, short.stat().st_size // 2)
        contents = bytearray(flipped.read_bytes())
        contents[-100] ^= 1
        flipped.write_bytes(contents)
        shutil.copy(whole, swapped)
        unloadable.write_bytes(reframed(unloadable.read_bytes(), lambda key, code: (key, b"no library")))
        self.assertEqual(self.work("many", 5)[:3], (runs[0].hash, 4, 1))
        self.assertEqual(self.work("many", 5)[:3], (runs[0].hash, 0, 5))

    def test_an_edited_helper_gives_the_new_result(self):
        self.assertIn("last 18", self.work("helper", 10).text)
        self.assertIn("last 81", self.work("helper", 10, "edited").text)
        self.assertEqual(len(self.entries()), 2)

    def test_the_order_in_which_operands_are_evaluated_does_not_matter(self):
        self.assertIn("last -11", self.work("order", 10).text)
        other = self.work("order", 10, "reversed")
        self.assertIn("last -11", other.text)
        self.assertEqual((other.compilations, other.loads), (0, 1))

    def test_each_architecture_and_each_compiler_has_its_own_entries(self):
        runs = [self.work("helper", 4, **self.amd_gpu(name)) for name in ("gfx906", "gfx908", "gfx906", "gfx908")]
        self.assertEqual([run.compilations for run in runs], [1, 1, 0, 0])
        self.assertEqual(len(self.entries()), 2)
        counts = []
        for text in ("# 1", "# 1", "# upgraded"):
            if not counts or "upgraded" in text:
                compiler = self.script("cc é", f'{text}\nexec cc "$@"')
            counts.append(self.work("helper", 4, ISOKERN_CC=compiler).compilations)
        self.assertEqual(counts, [1, 0, 1])

    def test_it_is_private_and_in_the_users_cache_folder(self):
        del self.env["ISOKERN_CACHE_DIR"]
        self.work("helper", 4, XDG_CACHE_HOME=None, HOME=self.folder, preexec_fn=lambda: os.umask(0))
        self.work("helper", 4, XDG_CACHE_HOME=self.folder / "xdg")
        for folder in (self.folder / ".cache/isokern", self.folder / "xdg/isokern"):
            self.assertEqual(len(list(folder.glob("*.ikc"))), 1)
            self.assertEqual([path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())], [0, 0, 0])

    def test_it_does_without_a_home_or_with_one_that_is_read_only(self):
        for home in (None, self.folder / "absent", "/proc", "/dev/null"):
            run = self.work("helper", 4, ISOKERN_CACHE_DIR=None, XDG_CACHE_HOME=None, HOME=home)
            self.assertEqual(run.text, "last 6\nhash 0, 1 compilations, 0 loads\n")
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertIn("/proc/x is not used", self.work("helper", 4, ISOKERN_CACHE_DIR="/proc/x").text)

    def test_nothing_is_loaded_that_others_can_write(self):
        self.work("many", 2)
        self.entries()[0].chmod(0o666)
        self.assertEqual(self.work("many", 2)[1:3], (1, 1))
        for mode in (0o770, 0o1777):
            self.cache.chmod(mode)
            run = self.work("many", 2)
            self.assertEqual((run.compilations, run.text.count("others can write to it")), (2, 1))
            self.assertIn("not used: others can write", self.isokern("cache", "info"))
        if os.geteuid() == 0:
            self.cache.chmod(0o700)
            os.chown(self.cache, 12345, -1)
            run = self.work("many", 2)
            self.assertEqual((run.compilations, run.text.count("belongs to another user")), (2, 1))

    def test_the_least_recently_used_go_when_it_is_full(self):
        self.work("helper", 4)
        limit = self.entries()[0].stat().st_size * 6
        for count in range(2, 13, 2):
            self.work("many", count, ISOKERN_CACHE_SIZE=limit)
            self.assertLessEqual(sum(entry.stat().st_size for entry in self.entries()), limit)
            if count <= 2:
                self.assertEqual(self.work("helper", 4, ISOKERN_CACHE_SIZE=limit).loads, 1)
        self.assertEqual(self.work("helper", 4, ISOKERN_CACHE_SIZE=limit).loads, 0)
        self.assertEqual(self.work("helper", 4, ISOKERN_CACHE_SIZE=0).loads, 0)
        self.assertIn('ISOKERN_CACHE_SIZE is "1,5G"', self.work("helper", 4, status=1, ISOKERN_CACHE_SIZE="1,5G").text)

    def test_a_full_disk_and_a_killed_writer_leave_nothing_that_is_loaded(self):
        self.assertIn("last 6", self.work("helper", 4, BAD_DISK="full").text)
        self.assertEqual([path.name for path in self.cache.iterdir()], ["isokern.lock"])
        self.work("helper", 4, status=-signal.SIGKILL, BAD_DISK="killed")
        self.assertEqual((len(list(self.cache.glob("*.tmp"))), self.entries()), (1, []))
        self.assertEqual([self.work("helper", 4).compilations for _ in range(2)], [1, 0])
        self.assertEqual(list(self.cache.glob("*.tmp")), [])

    def test_the_draft_of_a_killed_writer_goes_even_if_nothing_is_stored_again(self):
        self.work("helper", 4)
        self.work("many", 3, status=-signal.SIGKILL, BAD_DISK="killed")
        self.assertEqual(len(list(self.cache.glob("*.tmp"))), 1)
        self.assertEqual(self.work("helper", 4).compilations, 0)
        self.assertEqual(list(self.cache.glob("*.tmp")), [])

    def test_the_next_process_removes_the_files_of_a_killed_compilation_and_no_others(self):
        tmp, marker = self.folder / "tmp", self.folder / "started"
        (tmp / "isokern-source").mkdir(parents=True)
        (tmp / "isokern-source" / "owner.lock").touch()
        (tmp / "isokern-scratch-linked").symlink_to("isokern-source")
        (tmp / "isokern-scratch-theirs").mkdir()
        (tmp / "isokern-scratch-theirs" / "notes").touch()
        others = set(tmp.rglob("*"))
        env = {"TMPDIR": tmp, "ISOKERN_CACHE_SIZE": 0, "ISOKERN_LLVM": "off"}

        compiler = self.script("cc", 'touch "$TMPDIR/cc.o" started; exec sleep 600')
        victim = self.start([WORKLOAD, "helper", 4], preexec_fn=os.setsid, ISOKERN_CC=compiler, **env)
        try:
            while not marker.exists() and victim.poll() is None:
                time.sleep(0.05)
            in_use = set(tmp.rglob("*"))
            self.assertEqual(len(list(tmp.glob("isokern-scratch-*/cc.o"))), 1)
            self.work("helper", 4, **env)
            self.assertEqual(set(tmp.rglob("*")), in_use)
        finally:
            os.killpg(victim.pid, signal.SIGKILL)
        self.finish(victim, -signal.SIGKILL)
        self.work("helper", 4, **env)
        self.assertEqual(set(tmp.rglob("*")), others)

    def test_a_limit_on_the_size_of_files_does_not_kill_the_process(self):
        gpu = self.amd_gpu("gfx906")
        self.work("helper", 4, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)), **gpu)
        self.assertEqual(self.entries(), [])

    def test_code_need_not_run_from_the_cache_or_from_tmpdir(self):
        cold, warm = (self.work("many", 5, BAD_DISK="noexec") for _ in range(2))
        self.assertEqual(cold.hash, self.work("many", 5, ISOKERN_DEVICE="reference").hash)
        self.assertEqual(warm[:3], (cold.hash, 0, 5))
        self.assertEqual(self.work("many", 5, TMPDIR="/proc/none")[:3], warm[:3])

    def test_a_name_stays_text(self):
        name = 'a"b\n*/ #error \\\n\'é$(false)/../%s{}'
        for device in devices():
            with self.subTest(device["id"]):
                hashes = {self.work("plain", 3, word, ISOKERN_DEVICE=device["id"]).hash for word in ("", name, name)}
                self.assertEqual(len(hashes), 1)

    def test_a_compiler_that_fails_leaves_no_entry(self):
        for text, said in (("echo no luck; exit 1", "no luck"), ("exit 0", "failed"), ("kill -SEGV $$", "failed")):
            self.assertIn(said, self.work("helper", 4, status=1, ISOKERN_CC=self.script("cc", text)).text)
        self.assertEqual(self.entries(), [])

    def test_a_compiler_that_hangs_is_stopped_with_its_children_and_holds_up_no_other_process(self):
        marker = self.folder / "pid"
        compiler = self.script("cc", 'if [ "$HANG" ]; then sleep 600 & echo $! >p; mv p pid; wait; fi; exec cc "$@"')
        run = self.work("helper", 4, status=1, ISOKERN_CC=compiler, HANG=1, ISOKERN_COMPILE_TIMEOUT=2)
        self.assertRegex(run.text, r"workload.cpp:\d+: launch: .* stopped after 2 s; raise ISOKERN_COMPILE_TIMEOUT")
        status = Path(f"/proc/{marker.read_text().strip()}/stat")
        for _ in range(100):
            if not status.exists() or ") Z " in status.read_text():
                break
            time.sleep(0.1)
        else:
            self.fail("the compiler's child lives")

        marker.unlink()
        holder = self.start([WORKLOAD, "helper", 4], ISOKERN_CC=compiler, HANG=1)
        while not marker.exists():
            time.sleep(0.05)
        self.assertIn("last 6", self.work("helper", 4, ISOKERN_CC=compiler, ISOKERN_COMPILE_TIMEOUT=5).text)
        os.kill(int(marker.read_text()), signal.SIGKILL)
        self.finish(holder)

    def test_an_application_may_ignore_sigchld(self):
        run = self.work("helper", 4, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
        self.assertIn("last 6", run.text)

    def test_info_and_clear(self):
        self.assertIn("entries  0", self.isokern("cache", "info"))
        self.assertIn("removed 0 entries", self.isokern("cache", "clear"))
        self.assertFalse(self.cache.exists())
        self.work("many", 3)
        (self.cache / "notes.ikc").write_text("the user's own")
        self.assertIn(f"folder   {self.cache}\nentries  3\n", self.isokern("cache", "info"))
        self.assertIn("removed 3 entries", self.isokern("cache", "clear"))
        self.assertEqual([path.name for path in self.entries()], ["notes.ikc"])
        self.isokern("cache", status=2)


if __name__ == "__main__":
    main()
