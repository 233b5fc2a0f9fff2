#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <isokern/io.hpp>
#include <numeric>

#include "core/support/file.hpp"
#include "tests/support.hpp"

namespace npy_tests {

namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using ik::io::read_file;

/// A new folder, until the end of the scope.
struct Folder {
  Folder() {
    std::string name = fs::temp_directory_path() / "isokern-npy-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    path = name;
    file = path / "a.npy";
  }
  ~Folder() { fs::remove_all(path); }

  /// Writes `file`, and gives its path.
  [[nodiscard]] const fs::path& holding(const std::string& bytes) const {
    REQUIRE_FALSE(ik::io::write_file(file, bytes));
    return file;
  }
  [[nodiscard]] auto entries() const { return std::distance(fs::directory_iterator(path), {}); }

  fs::path path;
  fs::path file;
};

std::string npy(const std::string& dictionary, const std::string& data = "", char version = 1) {
  std::string bytes = "\x93NUMPY"s + version + '\0';
  for (int k = 0; k < (version == 1 ? 2 : 4); ++k) bytes += static_cast<char>(dictionary.size() >> 8 * k);
  return bytes + dictionary + data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran_order = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }\n";
}

template <class T>
void check_round_trip(const std::vector<T>& values, const std::string& descr) {
  const Folder folder;
  ik::save_npy(folder.file, ik::array(values));
  CHECK(test::has(read_file(folder.file), "'" + descr + "'"));
  CHECK(ik::load_npy<T>(folder.file).to_vector() == values);
}

}  // namespace

TEST_CASE("each kind of element survives a .npy file") {
  ON_EVERY_DEVICE();
  check_round_trip<bool>({true, false}, "|b1");
  check_round_trip<int8_t>({-128, 127}, "|i1");
  check_round_trip<uint16_t>({1, 65535}, "<u2");
  check_round_trip<long long>({INT64_MIN, 1}, "<i8");
  check_round_trip<ik::half>({0.1, -2}, "<f2");
  check_round_trip<double>({0.1, 5e-324}, "<f8");
  check_round_trip<std::complex<float>>({{1, 2}, {3, -4}}, "<c8");
}

TEST_CASE("any view is saved, and is loaded row-major and writable") {
  ON_EVERY_DEVICE();
  const Folder folder;
  const auto a = ik::arange<int32_t>(0, 24).reshape({2, 3, 4});
  for (const auto& view : {a.transpose(), a.flip(1).slice(2, 1, 4, 2), a.at(0, 1).at(0, 1).at(0, 1), a.slice(1, 0, 0),
                           a.broadcast_to({2, 2, 3, 4}), a.reshape(24).slice(0, 0, 1).reshape(std::vector(64, 1))}) {
    ik::save_npy(folder.file, view);
    const auto loaded = ik::load_npy<int32_t>(folder.file, device);
    CHECK(loaded.shape() == view.shape());
    CHECK(loaded.to_vector() == view.to_vector());
    CHECK(loaded.strides() == ik::empty_like(view).strides());
    CHECK(loaded.writable());
  }
  CHECK(folder.entries() == 1);
}

TEST_CASE("a file's name is any kind of string, or a path") {
  const Folder folder;
  const std::string name = folder.file;
  ik::save_npy(name.c_str(), ik::full<float>({}, 3));
  CHECK(ik::load_npy<float>(name).item() == 3);
  CHECK(ik::load_npy<float>(std::string_view(name)).item() == 3);
  CHECK_FAILS(ik::FileError, ik::load_npy<float>(""), "empty string");
  CHECK_FAILS(ik::FileError, ik::load_npy<float>(name + '\0'), "null");
}

TEST_CASE("files of other writers and machines are loaded") {
  ON_EVERY_DEVICE();
  const Folder folder;
  const std::string data = "\0\1\0\2\0\3\0\4\0\5\0\6"s;
  for (const std::string& bytes : {
           npy(header("'>i2'", "(2, 3)", "True"), data),
           npy(header("'>i2'", "(2, 3)", "True") + std::string(70000, ' '), data, 2),
           npy(header("'>i2'", "(2, 3)", "True"), data + "another array may follow", 3),
           npy("{u'descr': u'>i2', u'fortran_order': True, u'shape': (2L, 3L)}", data),
           npy(R"({"shape":(2,3,),"fortran_order":True,"descr":">i2"})", data),
       }) {
    const auto loaded = ik::load_npy<int16_t>(folder.holding(bytes));
    CHECK(loaded.strides() == std::vector<int64_t>{3, 1});
    CHECK(loaded.to_vector() == std::vector<int16_t>{1, 3, 5, 2, 4, 6});
  }
  const std::string complex = npy(header("'>c8'", "()"), "\x3f\x80\0\0\xc0\0\0\0"s);
  CHECK(ik::load_npy<std::complex<float>>(folder.holding(complex)).item() == std::complex<float>(1, -2));
  ik::save_npy(folder.file, ik::load_npy<bool>(folder.holding(npy(header("'|b1'", "(3,)"), "\0\2\xff"s))));
  CHECK(read_file(folder.file).ends_with("\n\0\1\1"s));
}

TEST_CASE("a file larger than the buffer is moved piece by piece") {
  const ik::UseDevice use(ik::device("cpu"));
  const Folder folder;
  const ik::Shape shape = GENERATE(ik::Shape{2, 1, 1100000}, ik::Shape{1100, 2000});
  std::vector<int64_t> values(2200000);
  std::iota(values.begin(), values.end(), 0);
  ik::save_npy(folder.file, ik::array(values, shape));
  CHECK(fs::file_size(folder.file) == 128 + 8 * values.size());
  CHECK((ik::load_npy<int64_t>(folder.file).to_vector() == values));
}

TEST_CASE("a file that cannot be loaded is refused by its cause, before any allocation") {
  const Folder folder;
  const int64_t allocated = ik::device().stats().bytes_allocated;
  std::string deep = "(";
  for (int k = 0; k < 65; ++k) deep += "1,";
  for (const auto& refusal : std::vector<std::pair<std::string, std::string>>{
           {"", "empty"},
           {"1.0, 2.0\n", "starts with \"1.0, 2.0?\""},
           {"PK\3\4", ".npz"},
           {"\x1f\x8b\x08", "gzip"},
           {npy("{}", "", 4), "got 4.0"},
           {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "claims 4294967295"},
           {npy(header("'<f8'", "()"), "12345678"), "expected elements of float, got double"},
           {npy(header("'|O'", "()")), "Python objects"},
           {npy(header("[('x', '<f4')]", "()")), "structured"},
           {npy(header("'<U3'", "()")), "strings"},
           {npy(header("'<f16'", "()")), "long doubles"},
           {npy(header("''", "()")), "unknown type"},
           {npy(header("'<f4'", "(1000000000000,)"), "1234"), "needs 4000000000000 bytes after the header"},
           {npy(header("'<f4'", "(4611686018427387904,)")), "2^63"},
           {npy(header("'<f4'", "(0, 4294967296, 4294967296)")), "2^63"},
           {npy(header("'<f4'", "(99999999999999999999,)")), "an extent"},
           {npy(header("'<f4'", "(-1,)")), "an extent"},
           {npy(header("'<f4'", deep + ")")), "at most 64"},
           {npy(header("'<f4'", "()", "0")), "True or False"},
           {npy(header("'<f4'", "(), 'shape': ()")), "repeated"},
           {npy(header("'<f4'", "()") + "x"), "padding"},
           {npy("{'descr': '<f4', 'shape': ()}"), "lacks 'fortran_order'"},
           {npy("{'descr"), "quoted string"},
       }) {
    CHECK_FAILS(ik::FileError, ik::load_npy<float>(folder.holding(refusal.first)), "load_npy", "a.npy", refusal.second);
  }
  const std::string whole = npy(header("'<f4'", "(2,)"), "12345678");
  for (size_t size = 1; size < whole.size(); ++size)
    CHECK_FAILS(ik::FileError, ik::load_npy<float>(folder.holding(whole.substr(0, size))), "truncated");
  CHECK_FAILS(ik::FileError, ik::load_npy<float>(folder.path), "folder");
  CHECK_FAILS(ik::FileError, ik::load_npy<float>(folder.path / "absent"), "cannot open", "check the path");
  CHECK_FAILS(ik::FileError, ik::load_npy<ik::bfloat16>(folder.file), "no type for bfloat16");
  CHECK(ik::device().stats().bytes_allocated == allocated);
}

TEST_CASE("a save that fails leaves the old file, and no other") {
  const ik::UseDevice use(ik::device("reference"));
  const Folder folder;
  const fs::path& file = folder.holding("old");
  const auto a = ik::array(std::vector<float>(1000));

  CHECK_FAILS(ik::FileError, ik::save_npy(file, ik::empty<ik::bfloat16>(2)), "save_npy", "no type for bfloat16");
  CHECK_FAILS(ik::FileError, ik::save_npy(folder.path, a), "folder");
  CHECK_FAILS(ik::FileError, ik::save_npy(folder.path / "absent" / "a.npy", a), "check the path");
  CHECK_FAILS(ik::FileError, ik::save_npy(file, a.broadcast_to({int64_t{1} << 53, 1000})), "2^63");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [&](const ik::Index&) { ik::save_npy(file, a); }), "kernel");

  // A limit on the size of files stands for a disk that fills up half way.
  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &limit) == 0);
  const rlimit small{1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &small) == 0);
  const std::string half_way = test::message_of<ik::FileError>([&] { ik::save_npy(file, a); });
  const std::string huge = test::message_of<ik::FileError>([&] {
    ik::save_npy(file, a.broadcast_to({int64_t{1} << 50, 1000}));
  });
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  CHECK(test::has(half_way, "cannot write the file"));
  CHECK(test::has(huge, "make room"));

  if (geteuid() != 0) {
    fs::permissions(file, fs::perms::owner_read);
    CHECK_FAILS(ik::FileError, ik::save_npy(file, a), "permissions");
  }
  CHECK(read_file(file) == "old");
  CHECK(folder.entries() == 1);
}

TEST_CASE("saving keeps a file's permissions, and writes through links") {
  const Folder folder;
  const fs::path link = folder.path / "link";
  fs::create_symlink("a.npy", link);
  const mode_t mask = umask(027);
  ik::save_npy(link, ik::full<float>({}, 1));
  umask(mask);
  CHECK(fs::status(folder.file).permissions() == static_cast<fs::perms>(0640));

  fs::permissions(folder.file, static_cast<fs::perms>(0604));
  ik::save_npy(link, ik::full<float>({}, 2));
  CHECK(fs::is_symlink(link));
  CHECK(fs::status(folder.file).permissions() == static_cast<fs::perms>(0604));
  CHECK(ik::load_npy<float>(folder.file).item() == 2);

  fs::create_symlink("loop", folder.path / "loop");
  CHECK_FAILS(ik::FileError, ik::save_npy(folder.path / "loop", ik::zeros<float>(1)), "check the path");
}

TEST_CASE("a pipe is written to directly, and is not waited for when loading") {
  const Folder folder;
  REQUIRE(mkfifo(folder.file.c_str(), 0600) == 0);
  CHECK_FAILS(ik::FileError, ik::load_npy<float>(folder.file), "pipe");

  const int reader = open(folder.file.c_str(), O_RDONLY | O_NONBLOCK);
  REQUIRE(reader >= 0);
  ik::save_npy(folder.file, ik::zeros<float>(2));
  std::array<char, 200> bytes{};
  CHECK(read(reader, bytes.data(), bytes.size()) == 136);
  close(reader);
  CHECK(fs::is_fifo(folder.file));
}

}  // namespace npy_tests
