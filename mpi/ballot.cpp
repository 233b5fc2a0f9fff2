#include "mpi/ballot.hpp"

#include <fmt/format.h>

#include <array>
#include <tuple>
#include <utility>

namespace isokern::detail {
namespace {

void keep_earlier(std::optional<Statement>& kept, const std::optional<Statement>& candidate) {
  if (candidate && (!kept || std::tie(candidate->step, candidate->rank) < std::tie(kept->step, kept->rank)))
    kept = candidate;
}

/// The start of a statement's bytes: its step, its rank or -1 if it is absent, and the lengths of its two texts.
using StatementHead = std::array<int64_t, 4>;

}  // namespace

void Ballot::merge(const Ballot& more) {
  keep_earlier(failure, more.failure);
  const std::array candidates{first, std::exchange(other, std::nullopt), more.first, more.other};
  keep_earlier(first, more.first);
  for (const std::optional<Statement>& candidate : candidates) {
    if (candidate && first && !candidate->agrees_with(*first)) keep_earlier(other, candidate);
  }
}

bool Ballot::is_mistake_of_shapes() const {
  if (failure) return failure->kinds == shape_failure;
  return first && other && first->step == other->step && first->kinds == other->kinds;
}

std::string Ballot::describe_mistake() const {
  if (failure) return fmt::format("rank {} failed: {}", failure->rank, failure->shapes);
  if (!first || !other) return "the ranks are out of step";
  if (is_mistake_of_shapes()) {
    return fmt::format("rank {} has {}, but rank {} has {}; every rank must give the same", first->rank, first->shapes,
                       other->rank, other->shapes);
  }
  return fmt::format("rank {} calls {}, but rank {} {}; every rank must make the same calls, in one order", first->rank,
                     first->kinds, other->rank,
                     first->step == other->step ? "calls " + other->kinds : "has made another exchange in its place");
}

std::string Ballot::to_bytes() const {
  std::string bytes;
  const Statement absent{.rank = -1};
  for (const std::optional<Statement>* member : {&first, &other, &failure}) {
    const Statement& statement = member->has_value() ? **member : absent;
    const StatementHead head{statement.step, statement.rank, std::ssize(statement.kinds), std::ssize(statement.shapes)};
    bytes.append(reinterpret_cast<const char*>(head.data()), sizeof head)
        .append(statement.kinds)
        .append(statement.shapes);
  }
  return bytes;
}

Ballot Ballot::from_bytes(std::string_view bytes) {
  const auto take = [&](int64_t count) {
    return std::exchange(bytes, bytes.substr(static_cast<size_t>(count))).substr(0, static_cast<size_t>(count));
  };
  Ballot ballot;
  for (std::optional<Statement>* member : {&ballot.first, &ballot.other, &ballot.failure}) {
    StatementHead head{};
    take(sizeof head).copy(reinterpret_cast<char*>(head.data()), sizeof head);
    if (head[1] >= 0)
      *member = {head[0], static_cast<int>(head[1]), std::string(take(head[2])), std::string(take(head[3]))};
  }
  return ballot;
}

}  // namespace isokern::detail
