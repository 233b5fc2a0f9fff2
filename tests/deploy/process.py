"""The library inside a program's life, on every device. usage: process.py FOLDER_OF_PROGRAMS MOCK_HIP [TEST]..."""

from harness import PROCESS, Case, devices, main


class Process(Case):
    def check(self, *arguments, expected="done", where=lambda device: True, **env):
        for device in filter(where, devices()):
            with self.subTest(device["id"]):
                process = self.start([PROCESS, *arguments], ISOKERN_DEVICE=device["id"], **env)
                self.assertIn(expected, self.finish(process))

    def test_a_forked_child_gets_an_error_and_exits_well(self):
        self.check("fork")

    def test_five_new_threads_start_a_device_at_once(self):
        self.check("threads")

    def test_exit_and_fork_are_safe_while_a_variant_compiles(self):
        for how in ("return", "fork", "thread"):
            self.check("early", how, ISOKERN_CACHE_SIZE=0, CUDA_CACHE_DISABLE=1, POCL_KERNEL_CACHE=0)

    def test_a_hung_compiler_holds_up_neither_a_launch_nor_exit(self):
        hung = self.script("hung", "exec sleep 100000")
        for how in ("return", "thread"):
            self.check("early", how, hung, where=lambda device: device["id"] == "cpu", ISOKERN_CACHE_SIZE=0)
        self.assertEqual(list(self.folder.glob("isokern-scratch-*")), [])

    def test_a_static_array_outlives_main(self):
        self.check("static")
        self.check("static", expected="survived", where=lambda device: device["id"] == "cpu")

    def test_a_million_launches_and_allocations_leave_memory_flat(self):
        def is_slow(device):
            return device["backend"] == "opencl" and device["kind"] != "gpu"

        self.check("flat", 10**6, where=lambda device: not is_slow(device))
        self.check("flat", 10**5, where=is_slow)


if __name__ == "__main__":
    main()
