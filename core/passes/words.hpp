// A traced value of any type as u32 or u64 words, in which it can be sent to another item or to the host.
#pragma once

#include "core/ir/builder.hpp"

namespace isokern::ir {

/// Two for a complex number, else one. A 16-bit float goes as a float.
inline std::vector<Value> to_words(Builder& b, Value value) {
  const Type type = b.type(value);
  if (is_complex(type)) {
    const auto part = [&](Op which) { return to_words(b, b.append({which, part_of(type), 0, {value}}))[0]; };
    return {part(Op::real), part(Op::imag)};
  }
  if (is_half(type)) return to_words(b, b.append({Op::cast, Type::f32, 0, {value}}));
  return {b.append({is_float(type) ? Op::bit_cast : Op::cast, bytes(type) == 8 ? Type::u64 : Type::u32, 0, {value}})};
}

inline Value from_words(Builder& b, Type type, const std::vector<Value>& words) {
  if (is_complex(type)) {
    return b.append(
        {Op::complex, type, 0, {from_words(b, part_of(type), {words[0]}), from_words(b, part_of(type), {words[1]})}});
  }
  if (is_half(type)) return b.append({Op::cast, type, 0, {from_words(b, Type::f32, words)}});
  return b.append({is_float(type) ? Op::bit_cast : Op::cast, type, 0, words});
}

}  // namespace isokern::ir
