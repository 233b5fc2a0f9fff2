#pragma once

#include "kernels/algorithms/common.hpp"

namespace isokern::detail {

/// A callback that traces the store of one result. It gets a row-major position, the key that belongs there, and the
/// key's origin: its index in its row before the sort.
template <class Key>
using SortedStore = Callback<void(const Int& position, const Val<Key>& key, const Int& origin)>;

/// Sorts each row of `keys` by its low `bytes`, stably. Without `with_origins`, every origin is 0. Key is u32 or u64.
template <class Key>
void sort_rows(const Expr<Key>& keys, int bytes, bool with_origins, SortedStore<Key> store, Location where);

}  // namespace isokern::detail
