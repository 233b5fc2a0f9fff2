// What the kernels of sort share. They sort each row of unsigned keys, of the type uint32_t or uint64_t, stably.
#pragma once

#include <isokern/sort.hpp>

#include "core/runtime/launch_list.hpp"

namespace isokern::detail {

/// A callback that traces the store of one result. It gets a row-major position, the key that belongs there, and the
/// key's origin: its index in its row before the sort.
template <class Key>
using SortedStore = Callback<void(const Int& position, const Val<Key>& key, const Int& origin)>;

/// The values of a digit, which is one byte.
inline constexpr int bins = 256;

/// Returns the key's bits from bit `first` up. The mask shows the compiler that the shift is in range.
template <class Key>
Val<uint32_t> bits_from(const Val<Key>& key, const Int& first) {
  return cast<uint32_t>(key >> (cast<int32_t>(first) & constant(int{8 * sizeof(Key) - 1})));
}

/// Whether sort_by_votes takes rows of this length on the device.
bool suits_votes(const Device& device, int64_t length);

/// Adds the launches that sort by the low `bytes` of the keys, which must be free of checks. Without `with_origins`,
/// every origin is 0. With a `payload`, which has the keys' shape, a key's element of that takes the place of its
/// origin.
template <class Key>
void sort_by_votes(LaunchList& launches, const Expr<Key>& keys, int bytes, bool with_origins,
                   const std::optional<Expr<uint32_t>>& payload, SortedStore<Key> store, Location where);

/// Keys that ascend where the values of an untracked formula are in this order.
FormulaPtr sort_keys(const FormulaPtr& values, Order order, Location where);

}  // namespace isokern::detail
