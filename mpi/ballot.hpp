// What ranks tell each other at the start of a collective call. It makes no call to MPI.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace isokern::detail {

/// What one rank says of its call.
struct Statement {
  int64_t step = 0;  // the number of exchanges that the rank has made since the last vote
  int rank = 0;
  std::string kinds = {};   // the operation, its types and so on. For a failure, the class of the error
  std::string shapes = {};  // for a failure, the message

  [[nodiscard]] bool agrees_with(const Statement& other) const {
    return step == other.step && kinds == other.kinds && shapes == other.shapes;
  }
};

/// A summary of some ranks' statements. Each member is the earliest of its kind, by step and then by rank, so the
/// result of merging depends on no order.
struct Ballot {
  std::optional<Statement> first = {};
  std::optional<Statement> other = {};  // one that does not agree with `first`
  std::optional<Statement> failure = {};

  void merge(const Ballot& more);
  [[nodiscard]] bool shows_mistake() const { return other || failure; }
  /// The mistake, as the end of an error's message.
  [[nodiscard]] std::string describe_mistake() const;
  [[nodiscard]] bool is_mistake_of_shapes() const;

  [[nodiscard]] std::string to_bytes() const;
  static Ballot from_bytes(std::string_view bytes);
};

/// Statement::kinds of a failure with a ShapeError.
inline constexpr const char* shape_failure = "shape";

}  // namespace isokern::detail
