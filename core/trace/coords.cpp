// Coords: a list of symbolic integers whose length is known only at run time.
#include <isokern/detail/indexable.hpp>
#include <isokern/index.hpp>
#include <memory>

#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern {

// Each constructor delegates, so that the destructor runs if a later value throws.

Coords::Coords(int rank, Location where) : Coords() {
  detail::check_rank("Coords", rank, where);
  while (rank_ < rank) push(detail::zero(detail::Type::i64, where));
}

Coords::Coords(std::initializer_list<Int> values, Location where) : Coords() {
  detail::check_rank("Coords", std::ssize(values), where);
  for (const Int& value : values) push(detail::copy(value.handle()));
}

Coords::Coords(const Coords& other) : Coords() {
  for (const Int& value : other) push(detail::copy(value.handle()));
}

Coords::~Coords() { std::destroy(begin(), end()); }

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): recording x = x is harmless
Coords& Coords::operator=(const Coords& other) & {
  if (other.rank_ != rank_) {
    const detail::Tape* tape = detail::Tape::active();
    detail::fail<ShapeError>(tape != nullptr ? tape->near : Location::here(),
                             "assigning Coords near here: expected rank {}, got {}", rank_, other.rank_);
  }
  std::copy(other.begin(), other.end(), begin());
  return *this;
}

void Coords::push(const detail::Handle& handle) { new (begin() + rank_++) Int(handle); }

Coords Index::coords(Location where) const {
  Coords result;
  for (int axis = 0; axis < rank_; ++axis) result.push(detail::coordinate(coordinate_, handle(), rank_, axis, where));
  return result;
}

}  // namespace isokern
