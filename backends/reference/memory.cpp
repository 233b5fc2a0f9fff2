#include "backends/reference/memory.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <cstring>

#include "core/device/view.hpp"
#include "core/ir/diagnostics.hpp"
#include "core/support/fail.hpp"

namespace isokern::reference {
namespace {

size_t bytes_of(const Memory::Array& own) { return static_cast<size_t>(own.shape.size() * own.unit); }

}  // namespace

void WrittenBytes::forget(void* memory, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  entries_.insert_or_assign(memory, Entry{bytes});
}

void WrittenBytes::drop(void* memory) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(memory);
}

std::shared_ptr<uint8_t> WrittenBytes::flags(detail::DevicePointer pointer) {
  const std::scoped_lock lock(mutex_);
  const auto known = entries_.find(pointer.memory);
  if (known == entries_.end()) return nullptr;
  Entry& entry = known->second;
  if (entry.flags == nullptr) entry.flags = {static_cast<uint8_t*>(std::calloc(entry.bytes, 1)), std::free};
  if (entry.flags == nullptr) {
    detail::fail<OutOfMemory>("reference needs another {} bytes to know which are written; use smaller arrays",
                              entry.bytes);
  }
  return {entry.flags, entry.flags.get() + pointer.offset};
}

void mark_written(uint8_t* flags, const uint8_t* source, size_t bytes) {
  if (source != nullptr) {
    std::memcpy(flags, source, bytes);
  } else {
    std::memset(flags, 1, bytes);
  }
}

Memory::Memory(const ir::Kernel& kernel, const detail::Recording& recording, WrittenBytes& written, size_t items)
    : kernel_(kernel) {
  arrays_.reserve(kernel.arrays.size());
  for (const detail::ArrayUse& use : recording.arrays) {
    const detail::View& view = *use.view;
    arrays_.push_back({ir::Space::device, use.type, view.shape, view.strides, view.unit, view.origin,
                       static_cast<char*>(view.memory.get()) + view.offset,
                       written.flags({view.memory.get(), view.offset})});
  }
  for (const ir::ArrayInfo& info : std::span(kernel.arrays).subspan(arrays_.size())) {
    const Shape shape(info.extents);
    Array& array = arrays_.emplace_back(Array{info.space, info.declared, shape, detail::row_major_strides(shape),
                                              ir::bytes(info.type) * info.parts,
                                              info.internal ? Location::here() : recording.sites[info.site]});
    array.own.resize(bytes_of(array) * (info.space == ir::Space::local ? items : 1));
    array.first = array.own.data();
    if (info.space == ir::Space::local || info.internal) continue;
    const auto flags = std::make_shared<std::vector<uint8_t>>(array.own.size());
    array.written = {flags, flags->data()};
  }
}

char* Memory::find(const ir::Instr& access, std::span<const int64_t> subscripts, size_t item) const {
  const Array& array = arrays_[access.imm];
  const int64_t* extents = array.shape.begin();
  int64_t offset = 0;
  if (array.shape.size() == 0) return nullptr;
  if (ir::is_linear_access(access.op)) {
    int64_t rest = subscripts[0];
    if (rest < 0 || rest >= array.shape.size()) return nullptr;
    for (size_t d = array.strides.size(); d-- > 1; rest /= extents[d]) offset += rest % extents[d] * array.strides[d];
    if (!array.strides.empty()) offset += rest * array.strides[0];
  } else {
    for (size_t d = 0; d < subscripts.size(); ++d) {
      if (subscripts[d] < 0 || subscripts[d] >= extents[d]) return nullptr;
      offset += subscripts[d] * array.strides[d];
    }
  }
  char* const first = array.first + (array.space == ir::Space::local ? item * bytes_of(array) : 0);
  return first + offset * array.unit + access.part * ir::bytes(ir::part_of(array.type));
}

uint8_t* Memory::flags(const ir::Instr& access, const char* element) const {
  const Array& array = arrays_[access.imm];
  return array.written != nullptr ? array.written.get() + (element - array.first) : nullptr;
}

void Memory::clear_local(size_t array, size_t item) {
  const size_t bytes = bytes_of(arrays_[array]);
  std::memset(arrays_[array].first + item * bytes, 0, bytes);
}

void Memory::forget_shared() {
  for (const Array& array : arrays_) {
    if (array.space == ir::Space::shared && array.written != nullptr)
      std::memset(array.written.get(), 0, array.own.size());
  }
}

uint64_t Memory::load(const char* element, ir::Type type) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, static_cast<size_t>(ir::bytes(type)));
  if (type == ir::Type::boolean) return bits != 0 ? 1 : 0;
  return ir::canonical(type, bits);
}

void Memory::store(char* element, ir::Type type, uint64_t bits) {
  std::memcpy(element, &bits, static_cast<size_t>(ir::bytes(type)));
}

std::string Memory::describe(const ir::Instr& access, std::span<const int64_t> subscripts) const {
  const Array& array = arrays_[access.imm];
  return detail::describe_element(ir::is_linear_access(access.op), subscripts) + " of " +
         detail::describe_array(kernel_.arrays[access.imm], array.shape, array.origin);
}

std::string Memory::describe(const ir::Instr& access, const char* byte) const {
  const Array& array = arrays_[access.imm];
  const ir::Instr linear{ir::Op::load_linear, array.type, access.imm};
  int64_t index = 0;
  while (static_cast<uint64_t>(byte - find(linear, {&index, 1}, 0)) >= static_cast<uint64_t>(ir::bytes(array.type)))
    ++index;
  if (ir::is_linear_access(access.op)) return describe(access, {&index, 1});
  std::vector<int64_t> coordinates(array.strides.size());
  for (size_t d = coordinates.size(); d-- > 0; index /= array.shape[d]) coordinates[d] = index % array.shape[d];
  return describe(access, coordinates);
}

}  // namespace isokern::reference
