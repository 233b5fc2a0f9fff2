// A small cache of fixed size, for what one thread has used lately.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

namespace isokern::detail {

/// A set-associative cache. A new entry takes the place of the oldest in its set, and reuses that object.
template <class Entry>
class RecentTable {
 public:
  /// An entry that was added with this hash, and that `matches`; or null.
  template <class Matches>
  Entry* find(uint64_t hash, const Matches& matches) {
    Set& set = sets_[hash % sets_.size()];
    for (size_t k = 0; k < ways; ++k) {
      if (set.hashes[k] == hash && set.entries[k] != nullptr && matches(*set.entries[k])) return set.entries[k].get();
    }
    return nullptr;
  }

  /// The place for a new entry. It still holds the entry that it replaces, if any.
  Entry& add(uint64_t hash) {
    Set& set = sets_[hash % sets_.size()];
    const size_t k = set.added++ % ways;
    if (set.entries[k] == nullptr) set.entries[k] = std::make_unique<Entry>();
    set.hashes[k] = hash;
    return *set.entries[k];
  }

 private:
  static constexpr size_t ways = 8;

  struct Set {
    std::array<uint64_t, ways> hashes{};
    std::array<std::unique_ptr<Entry>, ways> entries;
    size_t added = 0;
  };

  std::array<Set, 32> sets_;
};

}  // namespace isokern::detail
