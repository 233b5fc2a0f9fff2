// The HIP emulator is strict. Each case tagged [.breach] breaks one of HIP's rules, and tests/hip_emulator/faults.cmake
// expects the process to be stopped.
#include <thread>

#include "backends/common/shared_library.hpp"
#include "backends/hip/api.hpp"
#include "tests/support.hpp"

namespace hip_emulator_tests {

namespace {

/// An application that uses HIP by itself.
struct Application {
  Application() {
    REQUIRE(hip.create_stream(&stream, ik::cuda_hip::non_blocking_stream) == 0);
    REQUIRE(hip.create_event(&event, 0) == 0);
    REQUIRE(hip.allocate(&memory, 256) == 0);
  }

  /// Loads a kernel whose parameter `int* p` is the application's memory.
  void load(const std::string& body) {
    image = gpu.compile("extern \"C\" __global__ void k(int* p) {" + body + '}', ik::cuda_hip::Arithmetic::exact);
    REQUIRE(hip.load_module(&module, image.data()) == 0);
    REQUIRE(hip.find_function(&function, module, "k") == 0);
  }

  void launch() {
    void* argument = &memory;
    REQUIRE(hip.launch(function, 1, 1, 1, 64, 1, 1, 0, stream, &argument, nullptr) == 0);
  }

  void run(const std::string& body) {
    load(body);
    launch();
    REQUIRE(hip.wait_for_stream(stream) == 0);
  }

  ik::cuda_hip::Gpu gpu = ik::hip::open_gpu(0);
  const ik::cuda_hip::Api& hip = gpu.api;
  std::string image;
  void* stream = nullptr;
  void* event = nullptr;
  void* memory = nullptr;
  void* module = nullptr;
  void* function = nullptr;
};

}  // namespace

TEST_CASE_METHOD(Application, "a stream does not wait for another, nor the host for either", "[.emulated]") {
  REQUIRE(hip.allocate_pinned(&memory, sizeof(int), 0) == 0);
  std::atomic_ref flag(*static_cast<int*>(memory) = 0);
  load("while (__hip_atomic_load(p, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {} *p = 2;");
  launch();
  REQUIRE(hip.record_event(event, stream) == 0);
  CHECK(ik::sum(ik::ones<int32_t>(5)).item() == 5);
  CHECK(hip.query_event(event) == ik::cuda_hip::not_ready);
  flag = 1;
  REQUIRE(hip.wait_for_event(event) == 0);
  CHECK(flag == 2);
}

TEST_CASE_METHOD(Application, "the host reads device memory", "[.breach]") { CHECK(*static_cast<int*>(memory) != 0); }

TEST_CASE_METHOD(Application, "a kernel writes pageable memory", "[.breach]") {
  int pageable = 0;
  memory = &pageable;
  run("*p = 1;");
}

TEST_CASE_METHOD(Application, "a kernel writes past an allocation", "[.breach]") { run("p[threadIdx.x + 1] = 1;"); }

TEST_CASE_METHOD(Application, "an event outlives its stream", "[.breach]") {
  hip.record_event(event, stream);
  hip.destroy_stream(stream);
  hip.wait_for_event(event);
}

TEST_CASE_METHOD(Application, "another thread copies during a capture", "[.breach]") {
  const ik::detail::SharedLibrary runtime({ik::detail::find_loaded("libamdhip64")}, "");
  hip.begin_capture(stream, ik::cuda_hip::relaxed_capture);
  std::jthread([&] { runtime.function<int(void*, const void*, size_t, int)>("hipMemcpy")(memory, "", 1, 1); });
}

TEST_CASE_METHOD(Application, "a thread allocates during its capture", "[.breach]") {
  hip.begin_capture(stream, 0);
  hip.allocate(&memory, 1);
}

TEST_CASE_METHOD(Application, "an error is left behind", "[.breach]") { hip.allocate(&memory, SIZE_MAX); }

TEST_CASE_METHOD(Application, "a code image is freed", "[.breach]") {
  load("*p = 1;");
  std::string().swap(image);
  launch();
}

TEST_CASE_METHOD(Application, "a shuffle has missing lanes", "[.breach]") {
  run("if (threadIdx.x < 20) p[threadIdx.x] = __shfl(p[threadIdx.x], 3);");
}

TEST_CASE_METHOD(Application, "an atomic goes over PCIe", "[.breach]") {
  hip.allocate_pinned(&memory, sizeof(int), 0);
  run("atomicMin(p, int(threadIdx.x));");
}

}  // namespace hip_emulator_tests
