// An exact sum is a fixed-point number that spans the whole range of its type, as a Kulisch accumulator does. It is
// held in words of 64 bits, each of which stands for a digit of 52 bits and has room for carries. A term falls into two
// neighbouring digits, so adding it takes at most two integer atomics, and those commute.
//
// A sum's first two words count its +infinities and -infinities, and a NaN counts as both. Its last takes only carries.
// Sums lie in blocks of ir::digit_stride, word by word, so the few digits that a program uses fill whole cache lines.
#include <isokern/accumulator.hpp>
#include <isokern/print.hpp>

#include "core/device/view.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"
#include "core/trace/term.hpp"
#include "kernels/algorithms/common.hpp"

namespace isokern::detail {
namespace {

constexpr auto digit_bits = int64_t{ir::digit_bits};
constexpr int64_t digit_mask = (int64_t{1} << digit_bits) - 1;
constexpr int64_t first_digit = 2;

/// The constants of a float type.
struct SumFormat {
  explicit SumFormat(Type real)
      : type(real), fraction_bits(real == Type::f64 ? 52 : 23), max_exponent(real == Type::f64 ? 2047 : 255) {}

  /// The words of one sum.
  [[nodiscard]] int64_t words() const { return first_digit + (max_exponent - 2) / digit_bits + 3; }
  /// The logarithm of the least subnormal, which is the unit of the first digit.
  [[nodiscard]] int64_t least_exponent() const { return 1 - max_exponent / 2 - fraction_bits; }

  Type type;
  int64_t fraction_bits;
  int64_t max_exponent;  // biased: that of infinities and NaN
};

/// One sum's words, in a kernel.
class Words {
 public:
  Words(const Array<int64_t>& all, const SumFormat& format, const Int& sum, Location where)
      : view_(view_of(all)),
        first_((sum & constant(-ir::digit_stride)) * constant(format.words()) + (sum & constant(ir::digit_stride - 1))),
        where_(where) {}

  [[nodiscard]] Int read(const Int& word) const { return Int(at(word).read().handle()); }
  void add(const Int& word, const Int& digit) const {
    atomic(Atomic::add_digit, at(word).handle(), {&digit.handle(), 1}, where_);
  }
  void add_unless_zero(const Int& word, const Int& digit) const {
    if_({digit != constant(0), where_}, [&] { add(word, digit); });
  }

 private:
  [[nodiscard]] Term at(const Int& word) const {
    return element(view_, Type::i64, {first_ + word * constant(ir::digit_stride)}, where_);
  }

  ViewPtr view_;
  Int first_;
  Location where_;
};

/// Adds a term, given the signed integer with its bits.
template <class Bits>
void add_term(const Words& words, const SumFormat& format, const Val<Bits>& bits) {
  const auto narrow = [](int64_t number) { return constant(static_cast<int32_t>(number)); };
  const Val<bool> is_negative = bits < constant(0);
  const Val<int32_t> exponent = cast<int32_t>(bits >> narrow(format.fraction_bits)) & narrow(format.max_exponent);
  const Val<Bits> fraction = bits & constant((Bits{1} << format.fraction_bits) - 1);
  const auto add_finite = [&] {
    const Val<Bits> significand = fraction | (cast<Bits>(exponent != constant(0)) << narrow(format.fraction_bits));
    const auto position = cast<uint32_t>(max(exponent, constant(1)) - constant(1));
    const Val<uint32_t> digit = position / constant(uint32_t{digit_bits});
    const Val<uint32_t> shift = position - digit * constant(uint32_t{digit_bits});
    const auto with_sign = [&](const Val<Bits>& magnitude) { return Int(select(is_negative, -magnitude, magnitude)); };
    const auto most = constant(uint32_t{8 * sizeof(Bits) - 1});
    const Int high = with_sign(significand >> (min(constant(uint32_t{digit_bits}) - shift, most) & most));
    const Int word = Int(digit) + constant(first_digit);
    words.add(word, (with_sign(significand) << (shift & constant(63U))) - (high << constant(digit_bits)));
    // A double nearly always reaches into the next digit, and a float often does not.
    format.type == Type::f64 ? words.add(word + constant(1), high) : words.add_unless_zero(word + constant(1), high);
  };
  if_(exponent != narrow(format.max_exponent), add_finite, [&] {
    for (const Int word : range(constant(first_digit)))
      words.add(word, cast<int64_t>((fraction != constant(0)) | (is_negative == (word == constant(1)))));
  });
}

/// The exact sum, rounded once.
Term rounded_sum(const Words& words, const SumFormat& format) {
  const auto digits = [&] { return range(constant(first_digit), constant(format.words())); };
  Int carry;
  const auto next_digit = [&](const Int& low, const Int& high) {
    const Int total = low + carry;
    carry = high + (total >> constant(digit_bits));
    return total & constant(digit_mask);
  };
  for (const Int& k : digits()) {
    const Int word = words.read(k);
    next_digit(word & constant(digit_mask), word >> constant(digit_bits));
  }
  const Val<bool> is_negative = carry < constant(0);

  // The three leading digits of the magnitude, whether any below them is not 0, and the position of the first.
  using Three = Val<Vec<int64_t, 3>>;
  Three leading;
  Three latest;
  Val<bool> has_rest;
  Val<bool> has_older;
  Int top;
  carry = constant(0);
  for (const Int& k : digits()) {
    const Int word = words.read(k);
    const auto magnitude = [&](const Int& part) { return select(is_negative, -part, part); };
    has_older |= latest[2] != constant(0);
    const Int digit = next_digit(magnitude(word & constant(digit_mask)), magnitude(word >> constant(digit_bits)));
    latest = {digit, latest[0], latest[1]};
    const Val<bool> leads = digit != constant(0);
    leading = select(leads, latest, leading);
    has_rest = select(leads, has_older, has_rest);
    top = select(leads, k, top);
  }

  // The first 64 bits, with a last one that is set if any later one is. A negative count shifts all bits out.
  const Val<Vec<uint64_t, 3>> d = cast<uint64_t>(leading);
  const Int spare = cast<int64_t>(clz(d[0]));
  const Int past = constant(digit_bits) - spare;  // how many bits of the second digit do not fit
  const Val<uint64_t> third = d[2] >> (past + constant(digit_bits));
  const Val<bool> is_inexact =
      has_rest | (d[1] << (constant(64) - past) != constant(0)) | (third << (past + constant(digit_bits)) != d[2]);
  const Val<uint64_t> window = d[0] << spare | d[1] << -past | d[1] >> past | third | cast<uint64_t>(is_inexact);
  const Int exponent = (top - constant(first_digit)) * constant(digit_bits) + constant(format.least_exponent()) - spare;
  const Term magnitude = call(Op::ldexp, Term(window).as(format.type), Term(exponent));

  const Term above(words.read(constant(0)) != constant(0));
  const Term below(words.read(constant(1)) != constant(0));
  const Term finite = choose(Term(is_negative), -magnitude, magnitude);
  return choose(above, choose(below, finite.like(NAN), HUGE_VAL), choose(below, -HUGE_VAL, finite));
}

int64_t count_sums(const Shape& shape, int parts, const SumFormat& format, Location where) {
  checked_bytes("Accumulator", shape, parts * static_cast<int>(format.words()) * 16, where);
  return shape.size() * parts;
}

/// The half of a word that goes into one integer for all_reduce.
constexpr int64_t half_base = int64_t{1} << 32;

}  // namespace

ExactSums::ExactSums(const Shape& shape, int slot_size, Type real, const Device& device, Location where)
    : shape_(shape), parts_(slot_size / ir::bytes(real)), real_(real) {
  const SumFormat format(real);
  const int64_t blocks = divide_up(count_sums(shape, parts_, format, where), ir::digit_stride);
  words_ = zeros<int64_t>(blocks * ir::digit_stride * format.words(), {device, where});
}

void ExactSums::add(const Subscripts& at, std::span<const Handle> numbers) const {
  static_cast<void>(device(at.where));
  require_subscripts(shape_, at);
  Int slot;
  for (size_t axis = 0; axis < at.values.size(); ++axis) {
    const Int index(copy(at.values[axis]));
    const int64_t extent = at.linear ? shape_.size() : shape_[axis];
    const Val<bool> is_inside = cast<uint64_t>(index) < param(static_cast<uint64_t>(extent));
    check({is_inside, at.where}, "Accumulator::add: the index {} is out of range for {} slots", index, extent);
    // In a group, an item that has failed may go on.
    slot = slot * param(extent) + select(is_inside, index, constant(0));
  }
  if (shape_.size() == 0) return;

  const SumFormat format(real_);
  int part = 0;
  const auto add_real = [&](const Term& term) {
    const Words words(words_, format, slot * constant(parts_) + constant(part++), at.where);
    real_ == Type::f64 ? add_term(words, format, Int(apply(Op::bit_cast, Type::i64, term.handle())))
                       : add_term(words, format, Val<int32_t>(apply(Op::bit_cast, Type::i32, term.handle())));
  };
  for (const Handle& handle : numbers) {
    const Term number(handle);
    add_real(real_part(number));
    if (number.type() != real_) add_real(imaginary_part(number));
  }
}

ViewPtr ExactSums::round(Location where) const {
  require_host("Accumulator::result", where);
  const int size = ir::bytes(real_);
  const Device on = device(where);
  ViewPtr result = allocate(shape_, parts_ * size, on, where);
  const ViewPtr numbers = field(*reshape(result, shape_.size(), where), {0, size, size, {parts_}}, true, where);
  const SumFormat format(real_);
  const auto body = [&](const Index& i) {
    element(numbers, real_, {i}, where).write(rounded_sum({words_, format, i, where}, format));
  };
  launch(shape_.size() * parts_, body, {.name = "Accumulator::result", .math = Math::exact}, where);
  return result;
}

void ExactSums::merge(const ExactSums& other, Location where) const {
  if (shape_ != other.shape_)
    fail<ShapeError>(where, "Accumulator::merge: expected equal shapes, got {} and {}", to_string(shape_),
                     to_string(other.shape_));
  const bool is_self = view_of(words_) == view_of(other.words_);
  const Array<int64_t> source = is_self ? words_.copy(where) : other.words_.to(device(where), where);
  const auto body = [&](const Index& i) {
    const Int word = source[{i, where}];
    if_({word != constant(0), where}, [&] {
      atomic(Atomic::add_digit, words_[{i, where}].handle(), {&word.handle(), 1}, where);
    });
  };
  launch(words_.shape(), body, {.name = "Accumulator::merge"}, where);
}

Array<int64_t> ExactSums::to_integers(Location where) const {
  const SumFormat format(real_);
  std::vector<int64_t> extents(shape_.begin(), shape_.end());
  extents.insert(extents.end(), {parts_, format.words(), 2});
  Array<int64_t> integers = empty<int64_t>({extents, where}, {device(where), where});
  const auto body = [&](const Index& i) {
    const Int word = Words(words_, format, i[0], where).read(i[1]);
    integers[{constant(2) * i, where}] = word % constant(half_base);
    integers[{constant(2) * i + constant(1), where}] = word / constant(half_base);
  };
  launch({shape_.size() * parts_, format.words()}, body, {.name = "all_reduce"}, where);
  return integers;
}

ExactSums ExactSums::from_integers(const Array<int64_t>& integers, Location where) const {
  const SumFormat format(real_);
  ExactSums sums(shape_, parts_ * ir::bytes(real_), real_, device(where), where);
  const auto body = [&](const Index& i) {
    const Words words(sums.words_, format, i[0], where);
    const Int high = integers[{constant(2) * i + constant(1), where}];
    const auto to_next_digit = constant((digit_mask + 1) / half_base);
    words.add_unless_zero(i[1], integers[{constant(2) * i, where}]);
    words.add_unless_zero(i[1], high % to_next_digit * constant(half_base));
    words.add_unless_zero(i[1] + constant(1), high / to_next_digit);
  };
  launch({shape_.size() * parts_, format.words()}, body, {.name = "all_reduce"}, where);
  return sums;
}

}  // namespace isokern::detail
