#include "conformance/probe.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "core/ir/types.hpp"
#include "core/support/container.hpp"

namespace isokern::conformance {
namespace {

using detail::Type;

double value_of(Type type, uint64_t bits) {
  if (type == Type::f16) return half::from_bits(static_cast<uint16_t>(bits));
  if (type == Type::bf16) return bfloat16::from_bits(static_cast<uint16_t>(bits));
  return type == Type::f32 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
}

size_t width_of(const Result& result) { return static_cast<size_t>(ir::bytes(result.type)); }

uint64_t bits_at(const Result& result, size_t k) {
  uint64_t bits = 0;
  std::memcpy(&bits, result.bytes.data() + k * width_of(result), width_of(result));
  return bits;
}

}  // namespace

std::string show(Type type, uint64_t bits) {
  const std::string value = ir::is_float(type)    ? fmt::format("{}", value_of(type, bits))
                            : ir::is_signed(type) ? std::to_string(static_cast<int64_t>(ir::canonical(type, bits)))
                                                  : std::to_string(bits);
  return fmt::format("{} (0x{:0{}x})", value, bits, 2 * ir::bytes(type));
}

bool same(Type type, uint64_t a, uint64_t b) {
  return a == b || (ir::is_float(type) && std::isnan(value_of(type, a)) && std::isnan(value_of(type, b)));
}

std::optional<Verdict> compare(const Result& got, const Result& expected, const char* expected_by) {
  if (got.bytes == expected.bytes) return std::nullopt;
  const size_t count = got.bytes.size() / width_of(got);
  if (got.bytes.size() != expected.bytes.size()) {
    return Verdict{Verdict::Kind::failed, symptom::wrong_values,
                   fmt::format("{} has {} elements, but {} has {}", got.label, count, expected_by,
                               expected.bytes.size() / width_of(got))};
  }
  uint64_t poison = 0;
  std::memset(&poison, detail::poison_byte, width_of(got));
  size_t wrong = 0;
  size_t first = 0;
  bool are_unwritten = true;
  for (size_t k = 0; k < count; ++k) {
    if (same(got.type, bits_at(got, k), bits_at(expected, k))) continue;
    if (wrong++ == 0) first = k;
    are_unwritten = are_unwritten && bits_at(got, k) == poison;
  }
  if (wrong == 0) return std::nullopt;
  return Verdict{Verdict::Kind::failed,
                 !are_unwritten   ? symptom::wrong_values
                 : wrong == count ? symptom::nothing_written
                                  : symptom::some_unwritten,
                 fmt::format("{}: {} of {} {} elements differ; element {} is {}, but {} has {}", got.label, wrong,
                             count, ir::cpp_name(got.type), first, show(got.type, bits_at(got, first)), expected_by,
                             show(got.type, bits_at(expected, first)))};
}

void Probe::expect(const Result& got, const Result& expected, const char* by) {
  add_to_digest(got);
  if (!fault_) fault_ = compare(got, expected, by);
}

std::vector<Result> Probe::read_outputs() {
  std::vector<Result> all;
  all.reserve(outputs_.size());
  for (const auto& output : outputs_) add_to_digest(all.emplace_back(output()));
  return all;
}

void Probe::add_to_digest(const Result& result) {
  uint64_t hash = digest_.value_or(io::empty_checksum);
  if (ir::is_float(result.type)) {
    const size_t width = width_of(result);
    const std::string any_nan(width, '\xff');
    for (size_t k = 0; k < result.bytes.size() / width; ++k) {
      const bool is_nan = std::isnan(value_of(result.type, bits_at(result, k)));
      hash = io::checksum(is_nan ? any_nan : std::string_view(result.bytes).substr(k * width, width), hash);
    }
  } else {
    hash = io::checksum(result.bytes, hash);
  }
  digest_ = hash;
}

}  // namespace isokern::conformance
