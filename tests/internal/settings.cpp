// A setting whose meaning is plain works in any spelling, and any other is refused by name.
#include "core/runtime/store/settings.hpp"

#include <filesystem>
#include <map>

#include "backends/settings.hpp"
#include "core/support/scratch.hpp"
#include "tests/support.hpp"

namespace settings_tests {

namespace {

template <class Value, class Read>
void check_spellings(const char* name, Read read, const std::map<std::string, Value>& accepted,
                     std::initializer_list<const char*> refused) {
  for (const auto& [text, value] : accepted) {
    for (const std::string& spelling : {text, " " + text + " ", text + "\r", '"' + text + "\"\r", "'" + text + "'"}) {
      INFO(name << '=' << spelling);
      const test::Setting setting(name, spelling);
      CHECK(read() == value);
    }
  }
  for (const char* text : refused) {
    INFO(name << '=' << text);
    const test::Setting setting(name, text);
    CHECK(test::message_of<ik::DeviceError>(read).starts_with(fmt::format("{} is \"{}\"; ", name, text)));
  }
}

}  // namespace

TEST_CASE("the spellings of a switch") {
  check_spellings<bool>(
      "ISOKERN_JIT", ik::detail::may_compile,
      {{"", true}, {"1", true}, {"True", true}, {"YES", true}, {"OFF", false}, {"false", false}, {"no", false}},
      {"2", "maybe", "on off", "\"on"});
}

TEST_CASE("the spellings of a size") {
  constexpr uint64_t mebibyte = 1 << 20;
  check_spellings<uint64_t>("ISOKERN_CACHE_SIZE", ik::detail::cache_capacity,
                            {{"", 1024 * mebibyte},
                             {"0", 0},
                             {"off", 0},
                             {"+1000", 1000},
                             {"1e6", 1000000},
                             {"4k", 4096},
                             {"512MB", 512 * mebibyte},
                             {"1.5G", 1536 * mebibyte},
                             {"2gb", 2048 * mebibyte},
                             {"2 GiB", 2048 * mebibyte}},
                            {"big", "on", "G", "-1", "1.5", "1,5G", "2GG", "nan", "inf", "0x10", "9999999T", "1e999"});
  const test::Setting comma("ISOKERN_CACHE_SIZE", "1,024M");
  CHECK(test::has(test::message_of<ik::DeviceError>(ik::detail::cache_capacity), "decimals or thousands"));
}

TEST_CASE("the spellings of a time") {
  check_spellings<int64_t>("ISOKERN_COMPILE_TIMEOUT", [] { return ik::detail::compile_timeout().count(); },
                           {{"", 600},
                            {"60", 60},
                            {"60s", 60},
                            {"60 Seconds", 60},
                            {"1.5min", 90},
                            {"2m", 120},
                            {"1h", 3600},
                            {"1500ms", 2}},
                           {"soon", "0", "-5", "5 days", "1m30s"});
}

TEST_CASE("the spellings of the backends' settings") {
  check_spellings<int>("ISOKERN_THREADS", [] { return ik::cpu::chosen_threads().value_or(0); },
                       {{"", 0}, {"Auto", 0}, {"4", 4}, {"+4", 4}, {"010", 10}}, {"0", "1025", "2.5", "4,2", "4k"});
  check_spellings<std::string>("ISOKERN_OPENCL_IL", ik::opencl::chosen_il,
                               {{"", ""}, {"SPIR-V", "spirv"}, {"Source", "source"}}, {"ptx", "spir"});
}

TEST_CASE("a path loses the spaces around it, unless it really has them") {
  const ik::detail::ScratchFolder folder;
  const test::Setting home("HOME", folder.path());
  const auto read = [] { return ik::detail::path_setting("ISOKERN_DUMP"); };
  const std::string path = folder.file("My Dumps");
  check_spellings<std::string>("ISOKERN_DUMP", read, {{"", ""}, {path, path}, {"~/My Dumps", path}}, {});

  std::filesystem::create_directory(path + ' ');
  const test::Setting exact("ISOKERN_DUMP", path + ' ');
  CHECK(read() == path + ' ');
}

}  // namespace settings_tests
