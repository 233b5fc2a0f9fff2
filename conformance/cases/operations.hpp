#pragma once

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {

template <class T>
void comparisons(const Outputs& out, const Val<T>& a, const Val<T>& b) {
  out("a == b", a == b);
  out("a != b", a != b);
  out("a < b", a < b);
  out("a <= b", a <= b);
  out("a > b", a > b);
  out("a >= b", a >= b);
  out("select(a > b, b, a)", select(a > b, b, a));
}

template <class T>
void arithmetic(const Outputs& out, const Val<T>& a, const Val<T>& b) {
  out("a + b", a + b);
  out("a - b", a - b);
  out("a * b", a * b);
  out("a / b", a / b);
  out("-a", -a);
  out("abs(a)", abs(a));
  out("min(a, b)", min(a, b));
  out("max(a, b)", max(a, b));
  comparisons(out, a, b);
}

}  // namespace isokern::conformance
