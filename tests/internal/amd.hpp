// Compiling for AMD GPUs with the real hipRTC, and reading the result. tools/drivers.sh runs the tests that use this:
// it sets ISOKERN_TEST_ARCHITECTURES to a list with spaces, and ISOKERN_TEST_OBJDUMP to llvm-objdump.
#pragma once

#include <elf.h>

#include <cstring>
#include <iterator>
#include <sstream>

#include "backends/hip/api.hpp"
#include "core/support/environment.hpp"
#include "core/support/file.hpp"
#include "core/support/scratch.hpp"
#include "tests/internal/mock_device.hpp"

namespace test::amd {

inline std::vector<std::string> architectures() {
  std::istringstream list(ik::detail::environment("ISOKERN_TEST_ARCHITECTURES"));
  std::vector<std::string> names(std::istream_iterator<std::string>(list), {});
  REQUIRE_FALSE(names.empty());
  return names;
}

inline std::string compile(const ik::ir::Kernel& kernel, const std::string& architecture,
                           ik::cuda_hip::Arithmetic arithmetic = ik::cuda_hip::Arithmetic::exact) {
  return ik::hip::compile(ik::codegen::print_c(kernel, ik::cuda_hip::dialect), arithmetic, architecture);
}

inline std::string disassemble(const std::string& code) {
  const ik::detail::ScratchFolder folder;
  const std::string path = folder.file("kernel.hsaco");
  REQUIRE_FALSE(ik::io::write_file(path, code));
  const std::string objdump = ik::detail::environment("ISOKERN_TEST_OBJDUMP");
  REQUIRE(std::system(fmt::format("LD_LIBRARY_PATH= '{0}' -d '{1}' >'{1}.s'", objdump, path).c_str()) == 0);
  return ik::io::read_file(path + ".s");
}

template <class T>
T read_at(const std::string& bytes, size_t offset) {
  T value{};
  std::memcpy(&value, &bytes.at(offset), sizeof value);
  return value;
}

/// The bytes of a section of a code object.
inline std::string section(const std::string& code, std::string_view name) {
  const auto header = read_at<Elf64_Ehdr>(code, 0);
  const auto entry = [&](size_t k) { return read_at<Elf64_Shdr>(code, header.e_shoff + k * header.e_shentsize); };
  for (size_t k = 0; k < header.e_shnum; ++k) {
    if (name == &code.at(entry(header.e_shstrndx).sh_offset + entry(k).sh_name))
      return code.substr(entry(k).sh_offset, entry(k).sh_size);
  }
  return "";
}

}  // namespace test::amd
