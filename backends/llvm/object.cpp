#include "backends/llvm/object.hpp"

#include <elf.h>
#include <sys/mman.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <vector>

#include "core/platform/processor.hpp"
#include "core/support/fail.hpp"

namespace isokern::llvm {
namespace {

void require(bool holds, const char* complaint) {
  if (!holds) detail::fail<DeviceError>("the kernel's object file {}", complaint);
}

std::string_view bytes_at(std::string_view file, uint64_t offset, uint64_t size) {
  require(offset <= file.size() && size <= file.size() - offset, "is cut short");
  return file.substr(offset, size);
}

template <class T>
std::vector<T> table_of(std::string_view bytes) {
  std::vector<T> entries(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(T));
  return entries;
}

/// What LLVM calls for an instruction that the processor lacks, or for a long copy.
uintptr_t address_of(std::string_view name) {
#define ISOKERN_BOTH(function, ...)                                                             \
  {#function, reinterpret_cast<uintptr_t>(static_cast<double (*)(__VA_ARGS__)>(::function))}, { \
#function "f", reinterpret_cast < uintptr_t>(::function##f)                                 \
  }
  const std::map<std::string_view, uintptr_t> functions{ISOKERN_BOTH(fma, double, double, double),
                                                        ISOKERN_BOTH(floor, double),
                                                        ISOKERN_BOTH(ceil, double),
                                                        ISOKERN_BOTH(trunc, double),
                                                        ISOKERN_BOTH(rint, double),
                                                        {"memcpy", reinterpret_cast<uintptr_t>(::memcpy)},
                                                        {"memset", reinterpret_cast<uintptr_t>(::memset)}};
#undef ISOKERN_BOTH
  const auto found = functions.find(name);
  if (found == functions.end()) detail::fail<DeviceError>("the kernel's object file calls {:.100}", name);
  return found->second;
}

/// The sections of an object file, laid out as they will be in memory. They refer to each other only by distances.
class Image {
 public:
  explicit Image(std::string_view file) : file_(file) {
    const auto header = table_of<Elf64_Ehdr>(bytes_at(file, 0, sizeof(Elf64_Ehdr)))[0];
    require(header.e_machine == platform::family().elf_machine, "is for another processor");
    sections_ = table_of<Elf64_Shdr>(bytes_at(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
    for (Elf64_Shdr& section : sections_) {
      if ((section.sh_flags & SHF_ALLOC) == 0) continue;
      require((section.sh_flags & SHF_WRITE) == 0 && section.sh_addralign <= 4096, "has data that it writes");
      const uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
      section.sh_addr = (bytes.size() + alignment - 1) / alignment * alignment;
      bytes.resize(section.sh_addr);
      bytes += contents(section);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_SYMTAB) read_symbols(section);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_RELA && (at(section.sh_info).sh_flags & SHF_ALLOC) != 0) relocate(section);
    }
  }

  std::string bytes;
  std::map<std::string, uint64_t> functions;
  std::string source_name;

 private:
  [[nodiscard]] const Elf64_Shdr& at(size_t index) const {
    require(index < sections_.size(), "names a section that it lacks");
    return sections_[index];
  }
  [[nodiscard]] std::string_view contents(const Elf64_Shdr& section) const {
    return bytes_at(file_, section.sh_offset, section.sh_size);
  }

  void read_symbols(const Elf64_Shdr& table) {
    const std::string_view names = contents(at(table.sh_link));
    for (const Elf64_Sym& symbol : table_of<Elf64_Sym>(contents(table))) {
      std::string_view name = names.substr(std::min<size_t>(symbol.st_name, names.size()));
      name = name.substr(0, name.find('\0'));
      uint64_t& position = positions_.emplace_back();
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FILE) {
        source_name = name;
      } else if (symbol.st_shndx != SHN_UNDEF) {
        position = at(symbol.st_shndx).sh_addr + symbol.st_value;
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) functions.emplace(name, position);
      } else if (!name.empty()) {
        // A function of the C library may be too far away for a call, so that goes to a jump.
        position = (bytes.size() + sizeof(uintptr_t) - 1) / sizeof(uintptr_t) * sizeof(uintptr_t);
        bytes.resize(position);
        const auto address = std::bit_cast<std::array<char, sizeof(uintptr_t)>>(address_of(name));
        bytes.append(platform::family().far_jump).append(address.data(), address.size());
      }
    }
  }

  void relocate(const Elf64_Shdr& table) {
    for (const Elf64_Rela& entry : table_of<Elf64_Rela>(contents(table))) {
      const uint64_t place = at(table.sh_info).sh_addr + entry.r_offset;
      require(ELF64_R_SYM(entry.r_info) < positions_.size(), "names a symbol that it lacks");
      const std::optional<uint32_t> word = platform::family().relocate(
          ELF64_R_TYPE(entry.r_info), table_of<uint32_t>(bytes_at(bytes, place, sizeof(uint32_t)))[0], place,
          positions_[ELF64_R_SYM(entry.r_info)] + static_cast<uint64_t>(entry.r_addend));
      require(word.has_value(), "has an unknown relocation");
      std::memcpy(&bytes[place], &*word, sizeof *word);
    }
  }

  std::string_view file_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<uint64_t> positions_;  // by symbol
};

}  // namespace

bool LoadedObject::is_object(const std::string& file) {
  return file.size() >= sizeof(Elf64_Ehdr) && file.starts_with(ELFMAG) &&
         table_of<Elf64_Ehdr>(bytes_at(file, 0, sizeof(Elf64_Ehdr)))[0].e_type == ET_REL;
}

LoadedObject::LoadedObject(const std::string& file, const std::string& function) {
  const Image image(file);
  const size_t size = image.bytes.size();
  const auto entry = image.functions.find(function);
  require(entry != image.functions.end() && entry->second < size, "lacks its function");
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) detail::fail<DeviceError>("cannot map a kernel's code: {}", std::strerror(errno));
  memory_ = {static_cast<char*>(memory), [size](char* mapped) { munmap(mapped, size); }};
  image.bytes.copy(memory_.get(), size);
  __builtin___clear_cache(memory_.get(), memory_.get() + size);
  if (mprotect(memory, size, PROT_READ | PROT_EXEC) != 0) {
    detail::fail<DeviceError>(
        "this process may not make memory executable: {}; set ISOKERN_LLVM=off to use the C compiler",
        std::strerror(errno));
  }
  function_ = memory_.get() + entry->second;
  source_name_ = image.source_name;
}

}  // namespace isokern::llvm
