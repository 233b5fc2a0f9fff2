// Where an array runs along another axis than the launch's last, items go in square tiles over those two, so that what
// is fetched of each array is used before it is evicted.
#pragma once

#include "core/passes/item.hpp"

namespace isokern::ir {

/// Tiles are numbered along the last axis, then along the turned one, then along the rest.
class Tile {
 public:
  /// `number` is a u32 or a u64, and so are all results.
  Tile(Builder& b, const Layout& layout, Value number);

  /// The line of items at `y` along the turned axis.
  [[nodiscard]] Row row(Value y) const;

  Value top;   // the first coordinate along the turned axis
  Value left;  // and along the last
  Value height;
  Value width;  // of the whole launch, as is `height`

 private:
  Builder* b_;
  size_t turned_;
  std::vector<Value> coordinates_;
};

}  // namespace isokern::ir
