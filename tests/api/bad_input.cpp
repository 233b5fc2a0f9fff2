#include "tests/support.hpp"

namespace bad_input_tests {

TEST_CASE("an unknown device") {
  for (const char* id : {"gpu", "", "c pu", "cuda:0,1", "cuda:0.5", "cpu:0", "cuda:", "cuda:-1", "opencl:0x",
                         "opencl:99999999999999999999"}) {
    CHECK_FAILS(ik::DeviceError, ik::device(id), "unknown device", id, "opencl[:n]");
  }
  CHECK_FAILS(ik::DeviceError, ik::device("opencl:99"), "opencl:99");
  const test::Setting setting("ISOKERN_DEVICE", "tpu");
  CHECK_FAILS(ik::DeviceError, ik::zeros<float>(3), "ISOKERN_DEVICE", "tpu");
}

TEST_CASE("a mismatched rank or a bad axis in a kernel") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<float>({2, 3});
  CHECK_FAILS(ik::ShapeError, ik::launch(6, [&](ik::Index i) { a(i) = 1; }), "(2, 3)", "2 coordinates", "got 1");
  CHECK_FAILS(ik::ShapeError, ik::launch({1, 2, 3}, [&](ik::Index i) { a(i.coords()) = 1; }), "got 3");
  CHECK_FAILS(ik::ShapeError, ik::launch(1, [&](ik::Index) { ik::local<float>({2, 2})(0) = 1; }), "got 1");
  CHECK_FAILS(ik::ShapeError, ik::launch({2, 3}, [&](ik::Index i) { a[i[2]] = 1; }), "-2 to 1", "got 2");
  CHECK_FAILS(ik::ShapeError, ik::launch({2, 3}, [&](ik::Index i) { a[i.coords()[-3]] = 1; }), "got -3");
  CHECK_FAILS(ik::ShapeError, ik::launch(0, [&](ik::Index i) { a(i) = 1; }), "got 1");
  test::check_still_works();
}

TEST_CASE("bad arguments of views and makers") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<float>({2, 3});
  CHECK_FAILS(ik::ShapeError, (void)a.flip(2), "flip", "got 2");
  CHECK_FAILS(ik::ShapeError, (void)a.slice(-3, 0, 1), "slice", "got -3");
  CHECK_FAILS(ik::ShapeError, (void)a.slice(0, 0, 1, 0), "step");
  CHECK_FAILS(ik::ShapeError, (void)a.at(1, 3), "index 3", "(2, 3)");
  CHECK_FAILS(ik::ShapeError, (void)a.at(1, -4), "index -4");
  CHECK_FAILS(ik::ShapeError, (void)a.permute({0, -2}), "once", "(0, -2)");
  CHECK_FAILS(ik::ShapeError, (void)a.permute({0}), "once");
  CHECK_FAILS(ik::ShapeError, (void)a.reshape({4, 2}), "(2, 3) has 6", "(4, 2) has 8");
  CHECK_FAILS(ik::ShapeError, (void)a.broadcast_to({2, 6}), "(2, 3)", "(2, 6)");
  CHECK_FAILS(ik::ShapeError, (void)a.broadcast_to(3), "(2, 3)", "(3)");
  CHECK_FAILS(ik::ShapeError, (void)a.item(), "one element", "(2, 3)");
  CHECK_FAILS(ik::ShapeError, ik::array(std::vector<float>(5), {2, 3}), "6 values", "got 5");
  CHECK_FAILS(ik::ShapeError, ik::arange<int8_t>(0, 129), "int8_t");
  CHECK_FAILS(ik::ShapeError, ik::arange<float>(0, 1e300), "2^63");
  CHECK_FAILS(ik::Error, (void)ik::Array<float>().size(), "refers to nothing");
  test::check_still_works();
}

TEST_CASE("an oversized shape, and exhausted memory") {
  ON_EVERY_DEVICE();
  CHECK_FAILS(ik::ShapeError, ik::empty<double>(1L << 60), "too large");
  CHECK_FAILS(ik::OutOfMemory, ik::empty<int8_t>(1L << 50), device.id(), "1125899906842624 bytes");
  CHECK_FAILS(ik::OutOfMemory, ik::empty<int8_t>(INT64_MAX), device.id());
  CHECK_FAILS(ik::OutOfMemory, (void)ik::empty<float>(1).broadcast_to(1L << 50).to_vector(), "the host has");

  // Never touched, so that on a CPU these take addresses but no memory.
  std::vector<ik::Array<int8_t>> hoard;
  const int64_t piece = device.info().max_allocation_bytes / 2;
  CHECK_FAILS(ik::OutOfMemory, while (hoard.size() < 999) hoard.push_back(ik::empty<int8_t>(piece)), "no room");
  hoard.clear();
  CHECK(ik::empty<int8_t>(piece / 2 * 3).size() > piece);
  device.trim();
  test::check_still_works();
}

TEST_CASE("a missing or broken compiler") {
  const ik::UseDevice use(ik::device("cpu"));
  const auto out = ik::array(std::vector<int32_t>{1});
  const auto body = [&](const ik::Index& i) { out[i] *= 7919; };
  const auto with = [&](const char* name, const char* value, const char* phrase) {
    const test::Setting unset("ISOKERN_CC", "");
    const test::Setting without_llvm("ISOKERN_LLVM", "off");
    const test::Setting setting(name, value);
    CHECK_FAILS(ik::DeviceError, ik::launch(1, body), name, phrase);
  };
  with("ISOKERN_CC", "no-such-cc", "no such program");
  with("ISOKERN_CC", "false", "failed");
  with("ISOKERN_CC", "true", "failed");
  with("ISOKERN_LLVM", "/nowhere/libLLVM.so", "no such file");
  with("ISOKERN_LLVM", "/etc/passwd", "cannot load LLVM");
  with("ISOKERN_LLVM", "libm.so.6", "no LLVM 15 or later");
  with("PATH", "/nowhere", "or a C compiler");
  with("TMPDIR", "/nowhere", "cannot make");
  {
    const test::Setting setting("ISOKERN_DUMP", "/dev/null/dump");
    CHECK_FAILS(ik::FileError, ik::launch(1, body), "ISOKERN_DUMP");
  }
  ik::launch(1, body);
  CHECK(out.item() == 7919);
}

TEST_CASE("reference reports an access out of range, with its line") {
  const ik::UseDevice use(ik::device("reference"));
  const auto a = ik::zeros<int32_t>({2, 3});
  const auto out = ik::zeros<int32_t>(6);
  const auto run = [](auto body) { ik::launch(6, body); };
  CHECK_FAILS(ik::KernelError, run([&](ik::Index i) { a[i + 1] = 1; }), "write", "item 5", "[6]", "(2, 3)");
  CHECK_FAILS(ik::KernelError, run([&](ik::Index i) { out[i] = a[i - 1] * 0; }), "read", "item 0", "[-1]");
  CHECK_FAILS(ik::KernelError, run([&](ik::Index i) { out[i] = a(0, i); }), "item 3", "(0, 3)");
  CHECK_FAILS(ik::KernelError, run([&](ik::Index i) { ik::return_if(a[i + 6] > 0); }), "read", "[6]");
  CHECK_FAILS(ik::KernelError, run([&](ik::Index i) { out[a[i + 6]] = 1; }), "[6]");
  CHECK_FAILS(ik::KernelError, run([&](ik::Index i) { out[i] = out[a[i + 7]]; }), "[7]");
  CHECK_FAILS(ik::KernelError, run([&](ik::Index i) { out[i] = ik::select(i < 9, a[i + 1], 0); }), "[6]");
  CHECK_FAILS(ik::KernelError, run([&](ik::Index i) { out[i] = ik::local<int32_t>(5)[i]; }), "local", "[5]");
  test::check_still_works();
}

}  // namespace bad_input_tests
