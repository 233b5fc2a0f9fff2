// .npz files that are damaged, too large, or cannot be written. tests/numpy/library.py exchanges sound ones with NumPy.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/support.hpp"

namespace npz_tests {

namespace {

struct Scratch {
  std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("isokern-" + std::to_string(getpid()) + ".npz");
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove(path); }

  [[nodiscard]] std::string bytes() const {
    std::ifstream in(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }
  void write(const std::string& bytes) const { std::ofstream(path, std::ios::binary) << bytes; }
};

}  // namespace

TEST_CASE("an archive gives back its arrays by name") {
  const Scratch file;
  const auto x = ik::arange<float>(0, 3 << 20);
  ik::save_npz(file.path, {{"größe", x}, {"a/b", x.slice(0, 0, 2) > 0}},
               GENERATE(ik::Compression::none, ik::Compression::deflate));
  const ik::Npz saved = ik::load_npz(file.path);
  CHECK(saved.names() == std::vector<std::string>{"größe", "a/b"});
  CHECK(ik::all(saved.get<float>("größe") == x).item());
  CHECK(saved.get<bool>("a/b").to_vector() == std::vector{false, true});
  CHECK_FAILS(ik::FileError, (void)saved.get<float>("y"), "no array \"y\"", "a/b");
  CHECK_FAILS(ik::FileError, (void)saved.get<float>("a/b"), "a/b", "bool");
}

TEST_CASE("a damaged archive gives an error or the right values") {
  const Scratch file;
  const auto x = ik::arange<int>(0, 20);
  ik::save_npz(file.path, {{"x", x}}, GENERATE(ik::Compression::none, ik::Compression::deflate));
  const std::string whole = file.bytes();
  size_t refused = 0;
  for (size_t k = 0; k < whole.size(); ++k) {
    std::string changed = whole;
    changed[k] ^= 0x55;
    for (const std::string& bytes : {changed, whole.substr(0, k)}) {
      file.write(bytes);
      try {
        const ik::Array<int> got = ik::load_npz(file.path).get<int>("x");
        CHECK(got.to_vector() == x.to_vector());
      } catch (const ik::FileError&) {
        ++refused;
      }
    }
  }
  CHECK(refused > 3 * whole.size() / 2);
}

TEST_CASE("an archive that would unpack past the limit is refused") {
  const Scratch file;
  const auto x = ik::zeros<uint8_t>(100000);
  ik::save_npz(file.path, {{"a", x}, {"b", x}}, ik::Compression::deflate);
  CHECK(file.bytes().size() < 1000);
  CHECK_FAILS(ik::FileError, ik::load_npz(file.path, 150000), "150000 bytes", "max_bytes");
}

TEST_CASE("a failed save leaves the old archive whole") {
  const Scratch file;
  const auto x = ik::ones<float>(3);
  ik::save_npz(file.path, {});
  const std::string old = file.bytes();
  CHECK(ik::load_npz(file.path).names().empty());
  CHECK_FAILS(ik::FileError, ik::save_npz(file.path, {{"x", x}, {"x", x}}), "\"x\"", "differ");
  CHECK_FAILS(ik::FileError, ik::save_npz(file.path, {{"\xff", x}}), "UTF-8");
  CHECK_FAILS(ik::FileError, ik::save_npz(file.path, {{"x", ik::cast<ik::bfloat16>(x)}}), "bfloat16");
  CHECK_THROWS_AS(ik::save_npz(file.path, {{"x", x}, {"y", ik::take(x, ik::array<int>({7}))}}), ik::KernelError);
  CHECK(file.bytes() == old);
}

}  // namespace npz_tests
