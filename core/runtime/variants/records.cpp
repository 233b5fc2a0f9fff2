#include "core/runtime/variants/records.hpp"

#include <algorithm>

namespace isokern::detail {
namespace {

/// Each size of record is another layout, so the columns of a wide matrix do not count as members.
constexpr int64_t max_record_bytes = 256;

/// The bytes from one of the view's records to the next; 0 if its elements could not be members of records.
int64_t record_bytes(const View& view) {
  const int64_t bytes = view.flat.back().stride * view.unit;
  const auto is_whole = [&](const Dimension& each) { return each.stride * view.unit % bytes == 0; };
  const bool suits = view.shape.size() > 1 && bytes > view.item_size && bytes <= max_record_bytes;
  return suits && std::ranges::all_of(view.flat, is_whole) ? bytes : 0;
}

/// Whether the arrays step alike, and start in one record without overlapping there.
bool are_siblings(const Request& request, size_t one, size_t other) {
  const View& a = *request.recording.arrays[one].view;
  const View& b = *request.recording.arrays[other].view;
  const auto is_same_step = [&](int64_t x, int64_t y) { return x * a.unit == y * b.unit; };
  if (a.shape != b.shape || !std::ranges::equal(a.strides, b.strides, is_same_step)) return false;
  const auto apart = static_cast<int64_t>(request.address(other) - request.address(one));
  const auto follows = [&](const View& first, const View& second, int64_t distance) {
    return distance >= first.item_size && distance + second.item_size <= record_bytes(a);
  };
  return follows(a, b, apart) || follows(b, a, -apart);
}

/// Whether the array's accesses can become those of another array of its element size.
bool can_merge(const Request& request, size_t array) {
  const View& view = *request.recording.arrays[array].view;
  return request.kernel.arrays[array].parts == 1 && view.unit == view.item_size &&
         request.address(array) % static_cast<uintptr_t>(view.item_size) == 0 && !request.patterns.has_atomics[array];
}

/// Makes the `family`, which is sorted by address, members of its first array.
void merge(const Request& request, std::span<const size_t> family, std::span<ir::ArrayLayout> arrays) {
  const View& first = *request.recording.arrays[family[0]].view;
  const auto stride = static_cast<int>(record_bytes(first) / first.item_size);
  for (const size_t array : family) {
    const auto distance = static_cast<int>(request.address(array) - request.address(family[0]));
    arrays[array].member = {static_cast<int>(family[0]), distance / first.item_size, stride};
  }
  arrays[family[0]].member.is_padded = !first.is_wrapped;
}

}  // namespace

void find_members(const Request& request, const Overlaps& overlaps, std::span<ir::ArrayLayout> arrays) {
  constexpr uint32_t max_members = 64;
  std::vector<size_t> members;
  std::vector<size_t> family;
  for (size_t group = 0; group < overlaps.groups().size(); ++group) {
    const Overlaps::Group& overlap = overlaps.groups()[group];
    if (overlap.members < 2 || overlap.members > max_members) continue;
    members.clear();
    for (size_t k = 0; k < arrays.size(); ++k) {
      if (overlaps.group_of(k) == group && record_bytes(*request.recording.arrays[k].view) > 0) members.push_back(k);
    }
    bool are_apart = members.size() == overlap.members;
    for (size_t k = 0; k < members.size() && are_apart; ++k) {
      are_apart =
          std::all_of(&members[0], &members[k], [&](size_t other) { return are_siblings(request, other, members[k]); });
    }
    if (!are_apart) continue;

    std::ranges::sort(members, {}, [&](size_t k) { return request.address(k); });
    for (const size_t k : members) arrays[k].aliased = false;
    for (const int size : {1, 2, 4, 8}) {
      family.clear();
      std::ranges::copy_if(members, std::back_inserter(family), [&](size_t k) {
        return request.recording.arrays[k].view->item_size == size && can_merge(request, k);
      });
      if (family.size() > 1) merge(request, family, arrays);
    }
  }
}

}  // namespace isokern::detail
