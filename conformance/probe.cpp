#include "conformance/probe.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "core/ir/types.hpp"

namespace isokern::conformance {
namespace {

using detail::Type;

double value_of(Type type, uint64_t bits) {
  if (type == Type::f16) return half::from_bits(static_cast<uint16_t>(bits));
  if (type == Type::bf16) return bfloat16::from_bits(static_cast<uint16_t>(bits));
  return type == Type::f32 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
}

std::string show(Type type, uint64_t bits) {
  if (ir::is_float(type)) return fmt::format("{} ({:#x})", value_of(type, bits), bits);
  return ir::is_signed(type) ? std::to_string(static_cast<int64_t>(ir::canonical(type, bits))) : std::to_string(bits);
}

}  // namespace

std::optional<std::string> compare(const Result& got, const Result& expected, const char* expected_by) {
  if (got.bits.size() != expected.bits.size()) {
    return fmt::format("{} has {} elements, but {} has {}", got.label, got.bits.size(), expected_by,
                       expected.bits.size());
  }
  const auto is_nan = [&](uint64_t bits) { return ir::is_float(got.type) && std::isnan(value_of(got.type, bits)); };
  size_t wrong = 0;
  size_t first = 0;
  for (size_t k = 0; k < got.bits.size(); ++k) {
    if (got.bits[k] == expected.bits[k] || (is_nan(got.bits[k]) && is_nan(expected.bits[k]))) continue;
    if (wrong++ == 0) first = k;
  }
  if (wrong == 0) return std::nullopt;
  return fmt::format("{}: {} of {} {} elements differ; element {} is {}, but {} has {}", got.label, wrong,
                     got.bits.size(), ir::cpp_name(got.type), first, show(got.type, got.bits[first]), expected_by,
                     show(got.type, expected.bits[first]));
}

std::vector<Result> Probe::results() const {
  std::vector<Result> all;
  all.reserve(outputs_.size());
  for (const auto& output : outputs_) all.push_back(output());
  return all;
}

}  // namespace isokern::conformance
