// Random expressions over the table of operations, on every type, with operands of random shape and layout.
#include <algorithm>
#include <map>

#include "conformance/cases/values.hpp"
#include "conformance/fuzz/fuzz.hpp"
#include "core/ir/ops.hpp"

namespace isokern::conformance {
namespace {

using detail::Handle;
using detail::Op;
using detail::Type;

/// Calls `visit(T{})` for the T that `type` stands for.
template <class Visitor>
void with_type(Type type, const Visitor& visit) {
  const auto attempt = [&]<class T>(T zero) {
    if (type == detail::type_of<T>) visit(zero);
  };
  attempt(bool{});
  for_integers(attempt);
  for_floats(attempt);
}

class OperationWriter {
 public:
  OperationWriter(uint64_t seed, Type widest) : random_(seed), widest_(widest) {
    constexpr std::array<int64_t, 8> extents{1, 2, 3, 4, 5, 8, 16, 37};
    std::vector<int64_t> chosen(pick(4));
    for (int64_t& extent : chosen) extent = extents.at(pick(5));
    chosen.push_back(extents.at(3 + pick(5)));
    shape_ = chosen;
  }

  [[nodiscard]] const Shape& shape() const { return shape_; }

  void write(Probe& probe, const Index& i) {
    i_ = &i;
    for (int k = 0; k < 8; ++k) {
      const Type type = any_type();
      const Handle result = expression(type, 1 + k % 3);
      with_type(type, [&]<class T>(T) {
        const auto make = [&](const Shape& shape) { return probe.output<T>("result " + std::to_string(k), shape); };
        arranged(make)[i] = Val<T>(detail::copy(result));
      });
    }
  }

 private:
  size_t pick(size_t count) { return random_() % count; }
  /// One of the element types that are listed from `first` to `last`.
  Type between(Type first, Type last) {
    const auto* const from = std::ranges::find(ir::element_types, first);
    return from[pick(static_cast<size_t>(std::ranges::find(ir::element_types, last) - from) + 1)];
  }
  Type any_type() { return between(ir::is_float(widest_) && pick(3) > 0 ? Type::f16 : Type::boolean, widest_); }

  /// A view with the launch's shape, of an array from `make(shape)`.
  template <class Make>
  auto arranged(const Make& make) -> decltype(make(Shape())) {
    std::vector<int64_t> stored(shape_.begin(), shape_.end());
    switch (pick(6)) {
      case 0: std::ranges::reverse(stored); return make(stored).transpose();
      case 1: return make(stored).flip(-1);
      case 2: stored.back() += 1; return make(stored).slice(-1, 1, INT64_MAX);
      default: return make(stored);
    }
  }

  template <class T>
  T number() {
    const std::vector<T> edges = edge_values<T>();
    if constexpr (detail::Algebraic<T>) {
      if (pick(4) > 0) return random_value<T>(random_, pick(8) == 0 ? 1 : 0);
    }
    return edges[pick(edges.size())];
  }

  Handle leaf(Type type) {
    Handle result{};
    with_type(type, [&]<class T>(T) {
      const auto make = [&](const Shape& shape) {
        return array(tabulate(shape.size(), [&](int64_t) { return number<T>(); }), shape);
      };
      switch (pick(8)) {
        case 0: result = Val<T>(constant(number<T>())).handle(); break;
        case 1: result = Val<T>(number<T>()).handle(); break;
        case 2: result = cast<T>((*i_)[-1]).handle(); break;
        default:
          std::vector<Handle>& loaded = loaded_[type];
          if (loaded.size() < 3) loaded.push_back(Val<T>(arranged(make)[*i_]).handle());
          result = loaded[pick(loaded.size())];
      }
    });
    return result;
  }

  /// Picks a random operation for the type. It avoids copysign, which would show the sign of a NaN, and that is not
  /// promised. Math functions are rare, since they are slow to compile.
  const ir::OpInfo& operation(Type type) {
    std::vector<const ir::OpInfo*> candidates;
    for (const ir::OpInfo& op : ir::all_ops()) {
      if (op.category != ir::Category::other && op.op != Op::constant && op.op != Op::cis) candidates.push_back(&op);
    }
    for (;;) {
      const ir::OpInfo& op = *candidates[pick(candidates.size())];
      const bool is_function = op.category == ir::Category::function;
      if (!op.admits(type) || op.op == Op::copysign || op.op == Op::bit_cast || op.op == Op::exponent) continue;
      if (!is_function || pick(24) == 0) return op;
    }
  }

  Handle expression(Type type, int depth) {
    if (depth == 0) return leaf(type);
    const ir::OpInfo& op = operation(type);
    // Each operand is named, since compilers evaluate a call's arguments in different orders.
    const auto next = [&](Type of) { return expression(of, pick(3) == 0 ? 0 : depth - 1); };
    const Type first = op.form == ir::OperandForm::choice       ? Type::boolean
                       : op.form == ir::OperandForm::compare    ? between(Type::i8, widest_)
                       : op.form == ir::OperandForm::conversion ? any_type()
                                                                : type;
    const Handle a = expression(first, depth - 1);
    if (op.form == ir::OperandForm::conversion && first == type) return a;
    if (op.form == ir::OperandForm::unary || op.form == ir::OperandForm::conversion)
      return detail::apply(op.op, type, a);
    const Handle b = next(op.form == ir::OperandForm::shift     ? Type::i64
                          : op.form == ir::OperandForm::compare ? first
                                                                : type);
    if (op.form != ir::OperandForm::ternary && op.form != ir::OperandForm::choice)
      return detail::apply(op.op, type, a, b);
    return detail::apply(op.op, type, a, b, next(type));
  }

  std::mt19937_64 random_;
  Type widest_;
  Shape shape_;
  const Index* i_ = nullptr;
  std::map<Type, std::vector<Handle>> loaded_;
};

}  // namespace

void fuzz_operations(Probe& probe, uint64_t seed, Type widest) {
  OperationWriter writer(seed, widest);
  probe.launch(writer.shape(), [&](const Index& i) { writer.write(probe, i); });
}

}  // namespace isokern::conformance
