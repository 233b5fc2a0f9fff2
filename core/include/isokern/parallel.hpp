// Parallel loops and reductions inside an item: a tile of a GPU shares out their iterations, and a CPU runs them in
// turn.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/control.hpp>

namespace isokern {

/// @addtogroup api_kernels
/// @{

/// How many lanes share a parallel loop: see lanes().
struct Lanes {
  int count = 8;  ///< a power of two, at most 32
};

/// Makes the last argument of parallel_for() or parallel_reduce(), as in `ik::lanes(32)`. The default is 8. More suit
/// few and long loops. The bits of a reduction depend on this number, and not on the device.
constexpr Lanes lanes(int count) { return {count}; }

namespace detail {

/// Marks the range that has just been opened as a parallel loop.
ISOKERN_API void mark_parallel(Lanes lanes, Location where);

/// The partial results of a parallel reduction: one for each lane.
class ISOKERN_API Partials {
 public:
  /// Each starts as `identity`. Throws KernelError for an impossible number of lanes.
  Partials(const Handles& identity, Lanes lanes, Location where);

  /// The elements that hold the result of lane `lane`.
  [[nodiscard]] Handles of(const Int& lane) const;

 private:
  Handles arrays_;
  int lanes_;
  Location where_;
};

template <class Vals, class Combine>
Vals combine_lanes(const Partials& partials, Combine& combine, int first, int count) {
  if (count == 1) return from_handles<Vals>(partials.of(constant(first)));
  const Vals left = combine_lanes<Vals>(partials, combine, first, count / 2);
  return combine_members(combine, left, combine_lanes<Vals>(partials, combine, first + count / 2, count / 2));
}

template <class Body>
auto term_tag() {
  static_assert(std::is_invocable_v<Body&, Int&>, "isokern: this lambda must take one ik::Int, and return its term");
  return std::type_identity<ValsOf<std::remove_cvref_t<std::invoke_result_t<Body&, Int&>>>>{};
}

template <class Body>
using TermOf = typename decltype(term_tag<Body>())::type;

template <class Combine, class Vals, size_t... K>
constexpr bool has_identities(std::index_sequence<K...> /*members*/) {
  return (requires(MemberAt<K, Combine> each) { each.template identity<StoredOf<MemberAt<K, Vals>>>(); } && ...);
}

}  // namespace detail

/// In a kernel, runs `body(k)` for each #Int `k` from `start` up to but not including `stop`, in any order and perhaps
/// at once. The item goes on when all have run, and sees what they have written.
///
/// In a launch() on CUDA or HIP, the item becomes a tile of `width` lanes, which share out the iterations. Elsewhere,
/// and inside another parallel loop, it is a plain loop. `body` may write arrays and use continue_if(). Throws
/// KernelError if it assigns to a Val or a local array from outside, leaves the loop, or has a collective.
template <detail::IntegerOperand Start, detail::IntegerOperand Stop, class Body>
void parallel_for(const Start& start, const Stop& stop, Body&& body, Lanes width = {},
                  Location where = Location::here()) {
  detail::visit("parallel_for", where);
  const std::array<Int, 3> bounds{cast<int64_t>(start), cast<int64_t>(stop), constant(1)};
  const std::array handles{bounds[0].handle(), bounds[1].handle(), bounds[2].handle()};
  for (detail::Region loop(detail::Op::range, handles, where); loop.traces_body(); loop.end_iteration()) {
    detail::mark_parallel(width, where);
    Int k(loop.counter());
    detail::run_body(body, k);
  }
}

namespace detail {

template <class Start, class Stop, class Body, class Vals, class Combine>
Vals reduce_in_lanes(const Start& start, const Stop& stop, Body& body, const Vals& identity, Combine& combine,
                     Lanes width, Location where) {
  const Partials partials(handles_of(identity), width, where);
  const Int first = cast<int64_t>(start);
  const auto add = [&](Int& k) {
    const Handles own = partials.of((k - first) & constant(width.count - 1));
    const Vals term = vals_of(body(k));
    const Handles total = handles_of(combine_members(combine, from_handles<Vals>(own), term));
    for (size_t leaf = 0; leaf < own.size(); ++leaf) assign(own[leaf], total[leaf]);
  };
  parallel_for(first, stop, add, width, where);
  return combine_lanes<Vals>(partials, combine, 0, width.count);
}

}  // namespace detail

/// In a kernel, combines `body(k)` for each #Int `k` from `start` up to but not including `stop`. The loop is as that
/// of parallel_for(). A term is a number, a Vec, a struct or a tuple, and the result has its type. No terms give
/// `initial`. If `combine` declares no identity, as a lambda does not, each lane starts from `initial`, which must then
/// be one.
///
/// Lane `j` combines the terms `start + j`, `start + j + width` and so on, in that order. Neighbouring lanes are then
/// combined in pairs, then the pairs, and so on. So `combine` should be associative and commutative, and every device
/// gives the same bits.
template <detail::IntegerOperand Start, detail::IntegerOperand Stop, class Body,
          detail::ImplicitMembers<detail::TermOf<Body>> Initial, class Combine>
requires(!std::is_same_v<std::remove_cvref_t<Combine>, Lanes>) auto parallel_reduce(const Start& start,
                                                                                    const Stop& stop, Body&& body,
                                                                                    const Initial& initial,
                                                                                    Combine&& combine, Lanes width = {},
                                                                                    Location where = Location::here()) {
  using Vals = detail::TermOf<Body>;
  detail::visit("parallel_reduce", where);
  const auto first = detail::convert_members<Vals>(initial);
  if constexpr (detail::has_identities<Combine, Vals>(std::make_index_sequence<detail::member_count<Vals>>{})) {
    const Vals rest =
        detail::reduce_in_lanes(start, stop, body, detail::identities_of<Vals>(combine), combine, width, where);
    return detail::combine_members(combine, first, rest);
  } else {
    return detail::reduce_in_lanes(start, stop, body, first, combine, width, where);
  }
}

/// The same for a combiner that has an identity: Sum, which is the default, Product, Min, Max, or a tuple of them.
template <detail::IntegerOperand Start, detail::IntegerOperand Stop, class Body, class Combine = Sum>
requires(!std::is_same_v<std::remove_cvref_t<Combine>, Lanes>) auto parallel_reduce(const Start& start,
                                                                                    const Stop& stop, Body&& body,
                                                                                    Combine&& combine = {},
                                                                                    Lanes width = {},
                                                                                    Location where = Location::here()) {
  using Vals = detail::TermOf<Body>;
  static_assert(
      detail::has_identities<Combine, Vals>(std::make_index_sequence<detail::member_count<Vals>>{}),
      "isokern: pass this combiner's identity before it, as in parallel_reduce(a, b, body, identity, lambda)");
  detail::visit("parallel_reduce", where);
  return detail::reduce_in_lanes(start, stop, body, detail::identities_of<Vals>(combine), combine, width, where);
}

/// @}

}  // namespace isokern
