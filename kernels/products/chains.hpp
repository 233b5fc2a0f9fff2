// The order of a sum of products, in matmul, layers and convolutions. Its terms are cut into chains of up to 1024. Each
// is one chain of fma from +0, and the chains are added in pairs, then the pairs, and so on.
#pragma once

#include "kernels/algorithms/members.hpp"

namespace isokern::detail {

inline constexpr int chain_length = 1024;

inline int64_t count_chains(int64_t terms) { return (terms + chain_length - 1) / chain_length; }

/// One step of a chain. With `skips_zeros`, an `a` of 0 leaves the sum as it is, even if `b` is not finite.
Term multiply_add(const Term& a, const Term& b, const Term& sum, bool skips_zeros);

/// Adds up the chains that one item computes one after another, for several sums at once. It keeps the partial sums of
/// the tree in a local array, which a binary counter of the chains indexes.
class ChainTree {
 public:
  /// `sums` are the variables of the chains, which start at +0. With at most one chain, nothing is ever recorded.
  ChainTree(Members sums, int64_t max_chains, Location where);

  /// Takes the sums of the chain with this number, which is not the last, and sets them to +0.
  void end_chain(const Int& chain) const;
  /// Leaves the totals in the sums, which hold the last chain.
  void end_last_chain(const Int& chain) const;

  /// For chains of chain_length: call it after each block of terms, with how many of `total` are done. The blocks'
  /// length must divide chain_length.
  void after_terms(const Int& done, const Int& total) const;
  /// For chains of chain_length: call it after all `total` terms.
  void after_all_terms(const Int& total) const;

 private:
  void add_level(const Int& level) const;

  Members sums_;
  int levels_;
  std::optional<MemberArrays> stack_;
};

}  // namespace isokern::detail
