#include "backends/reference/sanitizer.hpp"

#include "core/ir/diagnostics.hpp"
#include "core/support/fail.hpp"

namespace isokern::reference {

using detail::fail;

std::string Sanitizer::item(int64_t number) const {
  const int64_t size = std::max(kernel_.group_size, 1);
  return detail::describe_item(kernel_, launch_.shape, number / size, number % size);
}

void Sanitizer::note(const Access& access, Access::Kind kind, const char* element, bool changes) {
  const std::optional<Race> race = races_.note(access, kind, element, changes);
  if (!race) return;
  const ir::Instr& instr = kernel_[access.at];
  const ir::Instr& earlier = kernel_[race->earlier.at];
  if (earlier.imm != kernel_[held_at_].imm && instr.imm != kernel_[held_at_].imm) release(true);

  const int64_t size = std::max(kernel_.group_size, 1);
  const auto side = [&](const Access& by) {
    return detail::RaceSide{line(by.at), item(by.number), detail::verb_of(kernel_[by.at]),
                            memory_.describe(kernel_[by.at], race->byte)};
  };
  throw KernelError(detail::describe_race(side(access), side(race->earlier), earlier.imm == instr.imm, kernel_,
                                          access.number / size == race->earlier.number / size));
}

void Sanitizer::used(int64_t number, const BadRead& read, const char* use) {
  if (read.in_range && holds_report()) return;
  release(true);
  const std::string element = memory_.describe(kernel_[read.at], read.subscripts);
  if (!read.in_range) {
    fail<KernelError>(line(read.at),
                      "read out of range: {} reads {}, and the value {}; guard it with ik::select or ik::if_, or "
                      "launch over a smaller shape",
                      item(number), element, use);
  }
  held_at_ = read.at;
  held_ = fmt::format("{}: read of memory never written: {} reads {}, and the value {}; {}",
                      detail::to_string(line(read.at)), item(number), element, use,
                      memory_[kernel_[read.at].imm].space == ir::Space::shared
                          ? "shared memory starts undefined, so write it before a barrier"
                          : "ik::empty leaves elements undefined, so write them first, or use ik::zeros");
}

void Sanitizer::release(bool finally) const {
  if (holds_report() && (finally || memory_[kernel_[held_at_].imm].space == ir::Space::shared))
    throw KernelError(held_);
}

void Sanitizer::wrote_out_of_range(int64_t number, ir::Value at, std::span<const int64_t> subscripts) const {
  release(true);
  fail<KernelError>(line(at), "{}",
                    detail::describe_stray(true, item(number), memory_.describe(kernel_[at], subscripts)));
}

void Sanitizer::diverged(int64_t number, ir::Value at, int64_t other, ir::Value other_at) const {
  if (at == other_at) {
    fail<KernelError>(line(at), "uniform: the value differs between {} and {}; use broadcast to take that of one item",
                      item(number), item(other));
  }
  // Control is uniform by construction, unless it rests on memory that changed between the loads of two items.
  fail<KernelError>(line(std::min(at, other_at)),
                    "{} and {} do not reach this barrier or collective together, since they have read different values "
                    "from one element; order that read with a barrier",
                    item(number), item(other));
}

}  // namespace isokern::reference
