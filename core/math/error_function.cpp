// erf and erfc.
#include "core/math/define.hpp"
#include "core/math/exponential.hpp"

namespace isokern::math {
namespace {

/// erf x, for |x| <= 1.
template <class T>
Val<T> erf_series(const Val<T>& x) {
  return fma(x, polynomial(x * x, Constants<T>::erf), x);
}

/// erfc a, for a >= 1/2. (1 + 2a) e^(a^2) erfc a is nearly constant, and smooth in t (Shepherd and Laframboise, 1981).
template <class T>
Val<T> erfc_tail(const Val<T>& magnitude) {
  const Val<T> a = at_most(magnitude, constant(Constants<T>::erfc_end));
  const Val<T> t = (a - constant(Constants<T>::erfc_pole)) / (a + constant(Constants<T>::erfc_pole));
  const DoubleWord<T> ratio = quick_sum<T>(1_c, polynomial(t, Constants<T>::erfc)) / quick_sum<T>(a + a, 1_c);
  const Scaled<T> decay = exp_scaled(exact_product(-a, a));
  return decay.power.times((normalized(decay.value) * ratio).rounded());
}

template <class T>
Val<T> define_erf(const Val<T>& x) {
  return select(abs(x) < 1_c, erf_series(x), copysign(1_c - erfc_tail(abs(x)), x));
}

template <class T>
Val<T> define_erfc(const Val<T>& x) {
  const Val<T> tail = erfc_tail(abs(x));
  return select(abs(x) < 0.5_c, 1_c - erf_series(x), select(x < 0_c, 2_c - tail, tail));
}

template <class T>
void define_error_function(Table& table) {
  define(table, Op::erf, define_erf<T>);
  define(table, Op::erfc, define_erfc<T>);
}

}  // namespace

void add_error_function(Table& table) {
  define_error_function<float>(table);
  define_error_function<double>(table);
}

}  // namespace isokern::math
