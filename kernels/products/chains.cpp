#include "kernels/products/chains.hpp"

#include <bit>
#include <isokern/control.hpp>

namespace isokern::detail {

Term multiply_add(const Term& a, const Term& b, const Term& sum, bool skips_zeros) {
  if (skips_zeros) return choose(a == 0, sum, multiply_add(a, b, sum, false));
  if (!ir::is_complex(a.type())) return ir::is_float(a.type()) ? call(Op::fma, a, b, sum) : a * b + sum;
  const Term re = real_part(a);
  const Term im = imaginary_part(a);
  const auto fma = [](const Term& x, const Term& y, const Term& z) { return call(Op::fma, x, y, z); };
  return complex_of(fma(-im, imaginary_part(b), fma(re, real_part(b), real_part(sum))),
                    fma(im, real_part(b), fma(re, imaginary_part(b), imaginary_part(sum))));
}

ChainTree::ChainTree(Members sums, int64_t max_chains, Location where)
    : sums_(std::move(sums)),
      levels_(static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max<int64_t>(max_chains, 1) - 1)))) {
  if (levels_ == 0) return;
  stack_ = MemberArrays::declared(Op::local, std::array{sums_[0].type()}, {levels_, sums_.size()}, where).unchecked();
}

void ChainTree::add_level(const Int& level) const {
  for (size_t k = 0; k < sums_.size(); ++k) sums_[k].write(stack_->at({level, constant(int(k))})[0] + sums_[k]);
}

void ChainTree::end_chain(const Int& chain) const {
  const Int carries = ctz(~chain);
  for (const Int level : range(carries)) add_level(level);
  for (size_t k = 0; k < sums_.size(); ++k) {
    stack_->store({carries, constant(int(k))}, {&sums_[k], 1});
    sums_[k].write(sums_[k].like(0));
  }
}

void ChainTree::end_last_chain(const Int& chain) const {
  if (!stack_) return;
  // The bound is an argument, so that no compiler unrolls the loop and keeps the stack in registers.
  for (const Int level : range(param(levels_)))
    if_((chain >> level & constant(1)) != constant(0), [&] { add_level(level); });
}

void ChainTree::after_terms(const Int& done, const Int& total) const {
  if (!stack_) return;
  if_(((done & constant(chain_length - 1)) == constant(0)) & (done < total),
      [&] { end_chain(done / constant(chain_length) - constant(1)); });
}

void ChainTree::after_all_terms(const Int& total) const {
  if (stack_) end_last_chain((total - constant(1)) / constant(chain_length));
}

}  // namespace isokern::detail
