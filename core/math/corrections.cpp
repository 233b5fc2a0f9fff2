// The table of the correctly rounded operations in corrections.hpp.
#include "core/math/corrections.hpp"

#include "core/math/define.hpp"

namespace isokern::math {
namespace {

template <class T>
Val<T> corrected_sqrt(const Val<T>& x) {
  return exact_sqrt(x, [](const Val<T>& y) { return sqrt(y); });
}

Val<float> corrected_divide(const Val<float>& a, const Val<float>& b) {
  return exact_divide(a, b, [](const Val<float>& x, const Val<float>& y) { return x / y; });
}

}  // namespace

void add_corrections(Table& table) {
  define(table, Op::sqrt, corrected_sqrt<float>);
  define(table, Op::sqrt, corrected_sqrt<double>);
  define(table, Op::div, corrected_divide);
  define(table, Op::fma, exact_fma);
  define(table, Op::cast, exact_float);
}

}  // namespace isokern::math
