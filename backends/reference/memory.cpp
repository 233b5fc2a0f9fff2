#include "backends/reference/memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/array/view.hpp"

namespace isokern::reference {

Memory::Memory(const ir::Kernel& kernel, const detail::Recording& recording) {
  arrays_.reserve(kernel.arrays.size());
  for (const auto& [view, type] : recording.arrays) {
    arrays_.push_back(
        {type, view->shape, view->strides, view->unit, static_cast<char*>(data_of(*view, Location::here())), {}});
  }
  for (const ir::ArrayInfo& info : std::span(kernel.arrays).subspan(arrays_.size())) {
    const Shape shape(info.extents);
    const int unit = ir::bytes(info.type) * info.parts;
    Array& array = arrays_.emplace_back(Array{info.type, shape, detail::row_major_strides(shape), unit, nullptr, {}});
    array.local.resize(static_cast<size_t>(shape.size() * unit));
    array.first = array.local.data();
  }
}

char* Memory::find(const ir::Instr& access, std::span<const int64_t> subscripts) const {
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
  return array.first + offset * array.unit + access.part * ir::bytes(ir::part_of(array.type));
}

void Memory::clear_local(size_t array) { std::ranges::fill(arrays_[array].local, 0); }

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
  const bool linear = ir::is_linear_access(access.op);
  return fmt::format("element {}{}{} of {} array of {} with shape {}", linear ? '[' : '(', fmt::join(subscripts, ", "),
                     linear ? ']' : ')', array.local.empty() ? "an" : "a local", ir::cpp_name(array.type),
                     to_string(array.shape));
}

}  // namespace isokern::reference
