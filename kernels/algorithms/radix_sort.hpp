#pragma once

#include "kernels/algorithms/common.hpp"

namespace isokern::detail {

/// Records the store of one result: the key that belongs at a row-major place, and where in its row it came from.
template <class Key>
using SortedStore = Callback<void(const Int& place, const Val<Key>& key, const Int& origin)>;

/// Sorts each row of `keys` by its low `bytes`, stably. Without `with_origins`, every origin is 0. Key is u32 or u64.
template <class Key>
void sort_rows(const Expr<Key>& keys, int bytes, bool with_origins, SortedStore<Key> store, Location where);

}  // namespace isokern::detail
