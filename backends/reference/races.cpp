#include "backends/reference/races.hpp"

#include <algorithm>

#include "core/device/overlaps.hpp"
#include "core/device/view.hpp"

namespace isokern::reference {
namespace {

using Kind = Access::Kind;

bool conflict(Kind a, Kind b, bool changes) {
  if (a > b) std::swap(a, b);
  if (a == Kind::write) return b != Kind::write || changes;
  return a == Kind::read && (b == Kind::write || b == Kind::atomic_write);
}

/// Returns, for each array, whether it is accessed only as `a[i]`, so that no two items touch one element. Such an
/// array needs no shadow, which saves most of the memory.
std::vector<bool> find_private(const ir::Kernel& kernel) {
  std::vector<bool> result(kernel.arrays.size(), kernel.group_size == 0);
  for (const ir::Instr& instr : kernel.code) {
    if (!ir::is_element_access(instr.op)) continue;
    if (!ir::is_linear_access(instr.op) || kernel[instr.args[0]].op != ir::Op::item) result[instr.imm] = false;
  }
  return result;
}

}  // namespace

Races::Races(const ir::Kernel& kernel, const detail::Recording& recording, const Memory& memory)
    : kernel_(kernel), shadows_(kernel.arrays.size()) {
  detail::Overlaps overlaps;
  overlaps.find(recording.arrays, kernel.arrays, true);
  const std::vector<bool> is_private = find_private(kernel);
  std::vector<std::shared_ptr<Shadow>> of_group(overlaps.groups().size());
  for (size_t k = 0; k < kernel.arrays.size(); ++k) {
    const ir::ArrayInfo& array = kernel.arrays[k];
    if (array.internal || array.space == ir::Space::local) continue;
    if (array.space == ir::Space::shared) {
      shadows_[k] = std::make_shared<Shadow>(memory[k].first, array.local_bytes(), true);
    } else {
      const detail::Overlaps::Group& group = overlaps.groups()[overlaps.group_of(k)];
      const detail::View& view = *recording.arrays[k].view;
      // The strides of the application's own memory may map two elements to one address.
      if (!group.written || (group.members == 1 && is_private[k] && (!view.is_wrapped || view.flat.size() == 1)))
        continue;
      std::shared_ptr<Shadow>& shadow = of_group[overlaps.group_of(k)];
      const char* const first =
          memory[k].first + (group.low - static_cast<int64_t>(reinterpret_cast<uintptr_t>(memory[k].first)));
      if (shadow == nullptr) shadow = std::make_shared<Shadow>(first, group.high - group.low, false);
      shadows_[k] = shadow;
    }
    shadows_[k]->admit(ir::bytes(array.type));
  }
}

std::optional<Race> Races::note(const Access& access, Kind kind, const char* element, bool changes) {
  const uint64_t array = kernel_[access.at].imm;
  if (shadows_[array] == nullptr) return std::nullopt;
  return shadows_[array]->note(access, kind, element, ir::bytes(kernel_.arrays[array].type), changes,
                               std::max(kernel_.group_size, 1));
}

std::optional<Race> Races::Shadow::note(const Access& access, Kind kind, const char* element, int size, bool changes,
                                        int64_t group_size) {
  const int64_t first_in_group = access.number - access.number % group_size;
  for (const char* byte = element; byte < element + size; byte += grain_) {
    const auto slot = static_cast<size_t>((byte - first_) / grain_);
    for (size_t plane = 0; plane < planes_.size(); ++plane) {
      const auto other_kind = static_cast<Kind>(plane / 2);
      const Access* const other = conflict(kind, other_kind, changes) ? find(plane, slot) : nullptr;
      if (other == nullptr || other->number == access.number) continue;
      if (other->number < first_in_group ? !shared_ : other->epoch == access.epoch)
        return Race{*other, other_kind, byte};
    }
    remember(access, 2 * static_cast<size_t>(kind), slot, first_in_group);
  }
  return std::nullopt;
}

/// Records an access in the two planes of its kind. An access by an earlier group races with all that is to come, so it
/// stays. An access from before a barrier is replaced. Between two barriers, accesses by two different items are kept,
/// so that at least one is not by the item that comes next.
void Races::Shadow::remember(const Access& access, size_t plane, size_t slot, int64_t first_in_group) {
  Access& first = make(plane, slot);
  if (first.number >= 0 && first.number < first_in_group && !shared_) return;
  if (first.number < first_in_group || first.epoch != access.epoch) {
    first = access;
  } else if (first.number != access.number) {
    make(plane + 1, slot) = access;
  }
}

const Access* Races::Shadow::find(size_t plane, size_t slot) const {
  if (planes_[plane].empty() || planes_[plane][slot / page_size] == nullptr) return nullptr;
  const Access& access = (*planes_[plane][slot / page_size])[slot % page_size];
  return access.number >= 0 ? &access : nullptr;
}

Access& Races::Shadow::make(size_t plane, size_t slot) {
  planes_[plane].resize(static_cast<size_t>(bytes_ / grain_) / page_size + 1);
  auto& page = planes_[plane][slot / page_size];
  if (page == nullptr) page = std::make_unique<std::array<Access, page_size>>();
  return (*page)[slot % page_size];
}

}  // namespace isokern::reference
