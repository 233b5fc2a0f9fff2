// The activation x + sin(a x)^2 / a and its pullback, for the arrays of any Python library.
#include <isokern/nanobind.hpp>

namespace ik = isokern;
namespace nb = nanobind;

template <class T>
ik::Array<T> forward(const ik::Array<T>& x, T a) {
  auto y = ik::empty_like(x);
  ik::launch(x.shape(), [&](ik::Index i) {
    const auto wave = ik::sin(a * x[i]);
    y[i] = x[i] + wave * wave / a;
  });
  return y;
}

template <class T>
ik::Array<T> pullback(const ik::Array<T>& gradient, const ik::Array<T>& x, T a) {
  return gradient * (1 + ik::sin(2 * a * x));
}

NB_MODULE(kernels, module) {
  ik::python::def(module, "forward", ik::python::overloads(forward<float>, forward<double>), nb::arg("x"),
                  nb::arg("a"));
  ik::python::def(module, "pullback", ik::python::overloads(pullback<float>, pullback<double>), nb::arg("gradient"),
                  nb::arg("x"), nb::arg("a"));
}
