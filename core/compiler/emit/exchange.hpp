// Emits the code that sends a value of any type to another item or to the host, as u32 or u64 words.
#pragma once

#include <map>

#include "core/ir/builder.hpp"

namespace isokern::ir {

/// Converts a value to words: two for a complex number, else one. A 16-bit float is sent as an f32.
inline std::vector<Value> to_words(Builder& b, Value value) {
  const Type type = b.type(value);
  if (is_complex(type)) {
    const auto part = [&](Op which) { return to_words(b, b.append({which, part_of(type), 0, {value}}))[0]; };
    return {part(Op::real), part(Op::imag)};
  }
  if (is_half(type)) return to_words(b, b.append({Op::cast, Type::f32, 0, {value}}));
  return {b.append({is_float(type) ? Op::bit_cast : Op::cast, bytes(type) == 8 ? Type::u64 : Type::u32, 0, {value}})};
}

/// The inverse of to_words.
inline Value from_words(Builder& b, Type type, const std::vector<Value>& words) {
  if (is_complex(type)) {
    return b.append(
        {Op::complex, type, 0, {from_words(b, part_of(type), {words[0]}), from_words(b, part_of(type), {words[1]})}});
  }
  if (is_half(type)) return b.append({Op::cast, type, 0, {from_words(b, Type::f32, words)}});
  return b.append({is_float(type) ? Op::bit_cast : Op::cast, type, 0, words});
}

/// The members of what a collective exchanges. Most have one.
using Tuple = std::vector<Value>;

/// Emits the code by which the items of a group pass values to each other, through shared memory or by shuffles.
class Exchange {
 public:
  explicit Exchange(Builder& b) : b_(b) {}

  Value integer(int64_t value) { return b_.integer(Type::i64, value); }
  Value item() { return b_.emit({Op::local_item, Type::i64}); }
  Value masked(Value index, int64_t mask) { return b_.op(Op::bit_and, index, integer(mask)); }
  Value plus(Value index, int64_t step) { return b_.op(Op::add, index, integer(step)); }
  void barrier() { b_.append({Op::barrier, Type::none, 1}); }

  /// Makes the scratch memory hold `count` tuples like `model`. Each use of it must end with a barrier.
  void reserve(const Tuple& model, int64_t count) {
    count_ = count;
    columns_.clear();
    std::map<Type, int64_t> used;
    for (const Value value : model) {
      const Type type = b_.type(value);
      const Type word = bytes(part_of(type)) == 8 ? Type::u64 : Type::u32;
      const auto [entry, is_new] = arrays_.try_emplace(word);
      if (is_new) entry->second = b_.add_buffer(Space::shared, word, 0);
      columns_.push_back({type, entry->second, used[word]});
      used[word] += count * (is_complex(type) ? 2 : 1);
      int64_t& size = b_.kernel().arrays[entry->second].extents[0];
      size = std::max(size, used[word]);
    }
  }

  void put(Value slot, const Tuple& values) {
    for (size_t k = 0; k < values.size(); ++k) {
      Value at = plus(slot, columns_[k].first);
      for (const Value word : to_words(b_, values[k])) {
        b_.append({Op::store_linear, Type::none, columns_[k].array, {at, word}});
        at = plus(at, count_);
      }
    }
  }

  Tuple get(Value slot) {
    Tuple values;
    for (const Column& column : columns_) {
      const auto word = [&](int64_t offset) {
        return b_.append({Op::load_linear,
                          b_.kernel().arrays[column.array].type,
                          column.array,
                          {plus(slot, column.first + offset)}});
      };
      std::vector<Value> words{word(0)};
      if (is_complex(column.type)) words.push_back(word(count_));
      values.push_back(from_words(b_, column.type, words));
    }
    return values;
  }

  /// The `values` of lane `from`, modulo `width`, in the item's subgroup of `width` items.
  Tuple shuffle(Tuple values, Value from, int64_t width) {
    const Value lane = b_.cast(Type::i32, masked(from, width - 1));
    for (Value& value : values) {
      std::vector<Value> words = to_words(b_, value);
      for (Value& word : words)
        word = b_.append({Op::shuffle, b_.type(word), static_cast<uint64_t>(width), {word, lane}});
      value = from_words(b_, b_.type(value), words);
    }
    return values;
  }

 private:
  /// Where one member of the reserved tuples lies.
  struct Column {
    Type type;
    uint64_t array;
    int64_t first;
  };

  Builder& b_;
  std::map<Type, uint64_t> arrays_;  // by the type of their words
  std::vector<Column> columns_;
  int64_t count_ = 0;
};

}  // namespace isokern::ir
