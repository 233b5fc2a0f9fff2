// A seeded fuzzer for each format that we parse. $ISOKERN_TEST_ROUNDS makes a run longer.
#include <fmt/format.h>

#include <random>

#include "core/runtime/capture/capture.hpp"
#include "core/runtime/store/bundle.hpp"
#include "core/runtime/store/disk_cache.hpp"
#include "core/support/container.hpp"
#include "core/support/file.hpp"
#include "core/support/scratch.hpp"
#include "kernels/io/npy_header.hpp"
#include "tests/support.hpp"

namespace parsers_tests {

namespace {

using ik::io::read_file;

class Mutator {
 public:
  /// One to three changes, to bytes or to whole words.
  std::string operator()(std::string text) {
    for (size_t changes = 1 + below(3); changes > 0 && !text.empty(); --changes) {
      const size_t at = below(text.size());
      switch (below(8)) {
        case 0: text[at] = static_cast<char>(below(256)); break;
        case 1: text.erase(at, below(2) == 0 ? 1 + below(16) : below(text.size())); break;
        case 2: text.insert(at, text.substr(below(text.size()), 1 + below(40))); break;
        case 3: text.replace(word_at(text, at).first, word_at(text, at).second, word_from(text)); break;
        default: replace_number(text, at);
      }
    }
    return text;
  }

  /// A file of core/support/container.hpp. Most get a right frame again, so that the change reaches what lies behind
  /// it.
  std::string framed(const std::string& file) {
    if (below(8) == 0) return (*this)(file);
    const ik::io::Format format{std::string_view(file).substr(0, 8), 1, ""};
    const ik::io::Contents contents = ik::io::unpack(format, file);
    std::array parts{std::string(contents.description), std::string(contents.data)};
    std::string& changed = parts[below(8) == 0 ? 1 : 0];
    changed = (*this)(changed);
    return ik::io::pack(format, parts[0], std::array<std::string_view, 1>{parts[1]});
  }

 private:
  size_t below(size_t end) { return random_() % end; }

  static std::pair<size_t, size_t> word_at(const std::string& text, size_t at) {
    const char* const marks = "\"'[]{}(),: ";
    const size_t first = text.find_last_of(marks, at) + 1;
    return {first, text.find_first_of(marks, first) - first};
  }

  std::string word_from(const std::string& text) {
    const auto [first, size] = word_at(text, below(text.size()));
    return text.substr(first, size);
  }

  void replace_number(std::string& text, size_t from) {
    constexpr std::array edges{"-1",
                               "63",
                               "64",
                               "65",
                               "1024",
                               "2147483648",
                               "4294967295",
                               "4294967296",
                               "1e999",
                               "1e30",
                               "0.5",
                               "9223372036854775807",
                               "-9223372036854775808",
                               "18446744073709551615",
                               "null",
                               "[]"};
    const size_t first = text.find_first_of("0123456789", from);
    if (first == std::string::npos) return;
    text.replace(first, text.find_first_not_of("0123456789", first) - first,
                 below(2) == 0 ? edges[below(edges.size())] : std::to_string(below(12)));
  }

  std::mt19937_64 random_{9};
};

/// `attempt` may throw FileError and nothing else. Both outcomes must be common, or the fuzzer is not getting far.
template <class Attempt>
void fuzz(int rounds, const Attempt& attempt) {
  if (const char* const wanted = std::getenv("ISOKERN_TEST_ROUNDS")) rounds = std::stoi(wanted);
  Mutator mutate;
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    INFO("round " << round);
    try {
      attempt(mutate);
    } catch (const ik::FileError&) {
      ++refused;
    }
  }
  CHECK(refused > rounds / 10);
  CHECK(rounds - refused > rounds / 100);
}

}  // namespace

TEST_CASE("the fuzzer of .npy headers") {
  const std::string seed = ik::io::make_npy_header(ik::detail::Type::c64, {3, 1, 40});
  fuzz(20000, [&](Mutator& mutate) {
    const std::string text = mutate(seed.substr(10, seed.find('}') - 9));
    const std::string framed = seed.substr(0, 8) + static_cast<char>(text.size()) + '\0' + text;
    const std::string file = text.size() % 8 == 0 ? mutate(framed) : framed;
    const size_t size = ik::io::npy_header_size(file.substr(0, ik::io::npy_preamble_size));
    REQUIRE(size <= 1 << 20);
    const ik::io::NpyHeader header = ik::io::parse_npy_header(file);
    REQUIRE(ik::io::parse_npy_header(ik::io::make_npy_header(header.type, header.shape)).shape == header.shape);
  });
}

TEST_CASE("the fuzzer of .ikr files") {
  const std::string seed = read_file(ISOKERN_TEST_DATA "/format1.ikr");
  fuzz(3000, [&](Mutator& mutate) {
    const std::string again = to_ikr(ik::detail::from_ikr(mutate.framed(seed)));
    REQUIRE(to_ikr(ik::detail::from_ikr(again)) == again);
  });
}

TEST_CASE("the fuzzer of bundles") {
  const std::string seed = read_file(ISOKERN_TEST_DATA "/format1.ikb");
  fuzz(3000, [&](Mutator& mutate) {
    const ik::detail::Bundle bundle = ik::detail::from_ikb(mutate.framed(seed));
    REQUIRE((ik::detail::from_ikb(to_ikb(bundle)) == bundle));
  });
}

TEST_CASE("the fuzzer of cache entries") {
  const ik::detail::ScratchFolder folder;
  const test::Setting place("ISOKERN_CACHE_DIR", folder.path());
  const test::Setting size("ISOKERN_CACHE_SIZE", "1M");
  const ik::detail::DiskCache cache;
  const std::string key = "isokern 0.1.0\nkernel ik_fill lanes 4";
  cache.store(key, "code 123");
  const std::string path = fmt::format("{}/{:016x}.ikc", folder.path(), ik::io::checksum(key));
  const std::string seed = read_file(path);
  fuzz(2000, [&](Mutator& mutate) {
    const std::string file = mutate.framed(seed);
    REQUIRE(!ik::io::write_file(path, file));
    const std::optional<std::string> code = cache.find(key);
    if (!code) throw ik::FileError("a miss");
    REQUIRE(file == ik::io::pack({seed.substr(0, 8), 1, ""}, key, std::array<std::string_view, 1>{*code}));
  });
}

TEST_CASE("a description that nests too deeply is refused") {
  for (const char* name : {ISOKERN_TEST_DATA "/format1.ikb", ISOKERN_TEST_DATA "/format1.ikr"}) {
    const std::string magic = read_file(name).substr(0, 8);
    const std::string file = ik::io::pack({magic, 1, ""}, std::string(1 << 20, '['), {});
    const auto parse = [&] { magic[3] == 'B' ? void(ik::detail::from_ikb(file)) : void(ik::detail::from_ikr(file)); };
    CHECK(test::has(test::message_of<ik::FileError>(parse), "nests more than 16 deep"));
  }
}

}  // namespace parsers_tests
