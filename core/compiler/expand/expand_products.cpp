// Products of matrix fragments: by a matrix unit's instructions, or else as chains of fma on shuffled operands.
#include "core/compiler/emit/exchange.hpp"
#include "core/compiler/expand/expand.hpp"

namespace isokern::ir {
namespace {

class FragmentProduct {
 public:
  FragmentProduct(Builder& b, MatrixLayout layout, const Tuple& members)
      : b_(b),
        layout_(layout),
        type_(b.type(members.back())),
        words_(layout.depth / per_word(type_)),
        sums_(members.begin(), members.begin() + layout.sums()) {
    const auto count = static_cast<size_t>(per_word(type_));
    for (size_t k = sums_.size(); k < members.size(); k += count) packed_.push_back(pack({&members[k], count}));
  }

  [[nodiscard]] Type operand_type() const { return type_; }

  Tuple on_unit() {
    for (int word = 0; word < words_; word += layout_.unit_words(type_)) {
      for (int row = 0; row < layout_.rows; row += layout_.unit_rows()) {
        for (int column = 0; column < layout_.columns; ++column) add_block(row, column, word);
      }
    }
    return sums_;
  }

  /// Each quarter in turn gives its word of every line to the items that need it.
  Tuple by_chains() {
    Exchange x(b_);
    const auto scaled = [&](Value value, int factor) { return b_.op(Op::mul, value, x.integer(factor)); };
    const auto digit = [&](int stride, int count) {
      return x.masked(b_.op(Op::div, x.item(), x.integer(stride)), count - 1);
    };
    const auto [by_quarter, by_line] = layout_.spread_steps(sum_type(type_));
    const Value own_line = digit(layout_.line_stride(), layout_.lines());
    const Value first_line = scaled(digit(layout_.quarter_stride(), quarters), by_quarter);
    for (Value& sum : sums_) sum = b_.variable(sum);
    for (int word = 0; word < words_; ++word) {
      const Value quarter = scaled(b_.range(x.integer(0), x.integer(quarters)), layout_.quarter_stride());
      const auto fetch = [&](int first, int count, Value line) {
        return shuffled(first, count, word, b_.op(Op::add, scaled(line, layout_.line_stride()), quarter));
      };
      const Tuple left = fetch(0, layout_.rows, own_line);
      for (int n = 0; n < layout_.spread(); ++n)
        add_products(left, fetch(layout_.rows, layout_.columns, x.plus(first_line, int64_t{n} * by_line)), n);
      b_.control(Op::end);
    }
    for (Value& sum : sums_) sum = b_.read(sum);
    return sums_;
  }

 private:
  /// A word of the item's own. The columns of the right operand count on from the rows of the left one.
  [[nodiscard]] Value packed(int outer, int word) const {
    return packed_[size_t(outer) * size_t(words_) + size_t(word)];
  }
  Value& sum(int row, int column, int n) {
    return sums_[size_t(row * layout_.columns + column) * size_t(layout_.spread()) + size_t(n)];
  }

  Value pack(std::span<const Value> neighbours) {
    if (neighbours.size() == 1) return neighbours[0];
    Value word = b_.bits(Type::u32, 0);
    for (int shift = 0; const Value element : neighbours) {
      const Value own = b_.append({is_half(type_) ? Op::bit_cast : Op::cast, unsigned_of(type_), 0, {element}});
      word = b_.op(Op::bit_or, word, b_.op(Op::shl, b_.cast(Type::u32, own), b_.integer(Type::i32, shift)));
      shift += bits(type_);
    }
    return word;
  }

  /// The n-th element of a word, in the type of the sums.
  Value unpack(Value word, int n) {
    if (per_word(type_) == 1) return word;
    const Value own =
        b_.cast(unsigned_of(type_), b_.op(Op::shr, word, b_.integer(Type::i32, int64_t{n} * bits(type_))));
    const Value element = b_.append({is_half(type_) ? Op::bit_cast : Op::cast, type_, 0, {own}});
    return b_.append({Op::cast, sum_type(type_), 0, {element}});
  }

  void add_block(int row, int column, int word) {
    Instr block{Op::unit_mma, sum_type(type_), static_cast<uint64_t>(type_)};
    const int words = layout_.unit_words(type_);
    for (int w = 0; w < words; ++w) {
      for (int r = 0; r < layout_.unit_rows(); ++r) block.args.push_back(packed(row + r, word + w));
    }
    for (int w = 0; w < words; ++w) block.args.push_back(packed(layout_.rows + column, word + w));
    const auto own = [&](int k) -> Value& { return sum(row + k / layout_.spread(), column, k % layout_.spread()); };
    for (int k = 0; k < unit_sums; ++k) block.args.push_back(own(k));
    const Value result = b_.append(std::move(block));
    for (int k = 0; k < unit_sums; ++k) own(k) = b_.append({Op::member, sum_type(type_), uint64_t(k), {result}});
  }

  /// One word of `count` rows or columns, as another item of the subgroup holds them.
  Tuple shuffled(int first, int count, int word, Value item) {
    constexpr int most = 4;  // in one shuffle, which may need shared memory for each
    Tuple words;
    for (int start = first; start < first + count; start += most) {
      const int members = std::min(most, first + count - start);
      Value tuple = packed(start + members - 1, word);
      const Type type = b_.type(tuple);
      for (int k = members - 1; k-- > 0;) tuple = b_.append({Op::pack, type, 0, {packed(start + k, word), tuple}});
      const Value result = b_.append({Op::shuffle, type, layout_.width, {tuple, item}});
      for (int k = 0; k < members; ++k) words.push_back(b_.append({Op::member, type, uint64_t(k), {result}}));
    }
    return words;
  }

  void add_products(const Tuple& left, const Tuple& right, int n) {
    for (int k = 0; k < per_word(type_); ++k) {
      Tuple factors;
      for (const Value word : right) factors.push_back(unpack(word, k));
      for (int row = 0; row < layout_.rows; ++row) {
        const Value x = unpack(left[size_t(row)], k);
        for (int column = 0; const Value y : factors) {
          const Value variable = sum(row, column++, n);
          const Value before = b_.read(variable);
          b_.write(variable, is_float(type_) ? b_.append({Op::fma, b_.type(x), 0, {x, y, before}})
                                             : b_.op(Op::add, b_.op(Op::mul, x, y), before));
        }
      }
    }
  }

  Builder& b_;
  MatrixLayout layout_;
  Type type_;
  int words_;  // of one row or column
  Tuple sums_;
  Tuple packed_;
};

}  // namespace

Kernel expand_products(const Kernel& kernel, int unit_width, MatrixUnits::Types on_units) {
  Builder b(kernel, kernel.stage);
  std::map<Value, Tuple> results;
  rewrite(kernel, [&](Instr instr, Value old) {
    if (instr.op == Op::member && kernel[kernel[old].args[0]].op == Op::mma)
      return results.at(kernel[old].args[0])[instr.imm];
    if (instr.op != Op::mma) return b.append(std::move(instr));
    const MatrixLayout layout = MatrixLayout::of(instr.imm);
    FragmentProduct product(b, layout, members_of_pack(b.kernel(), instr.args[0]));
    const bool has_unit = layout.width == unit_width && (on_units & MatrixUnits::bit(product.operand_type())) != 0;
    return (results[old] = has_unit ? product.on_unit() : product.by_chains())[0];
  });
  return b.finish();
}

}  // namespace isokern::ir
