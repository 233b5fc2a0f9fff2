// Functions of every kind that isokern/nanobind.hpp binds, for calls.py.
#include <nanobind/stl/string.h>

#include <chrono>
#include <condition_variable>
#include <isokern/nanobind.hpp>
#include <mutex>

namespace ik = isokern;
namespace nb = nanobind;

namespace {

using Floats = ik::Array<float>;

template <class T>
ik::Array<T> doubled(const ik::Array<T>& x) {
  return x + x;
}

template <class T>
ik::Array<T> scaled(const ik::Array<T>& x, T factor) {
  return x * factor;
}

/// Returns whether a second thread has come too, which it can only if the first has released the GIL.
bool meet(const Floats& /*x*/) {
  static std::mutex mutex;
  static std::condition_variable arrival;
  static int arrived = 0;
  std::unique_lock lock(mutex);
  ++arrived;
  arrival.notify_all();
  return arrival.wait_for(lock, std::chrono::seconds(20), [] { return arrived >= 2; });
}

/// Adds 1 to each value so many times, and slowly, so that work on another stream would overtake it.
Floats count_up(const Floats& x, int steps) {
  auto y = ik::empty_like(x);
  ik::launch(x.shape(), [&](ik::Index i) {
    ik::Val<float> value = x[i];
    for ([[maybe_unused]] auto step : ik::range(steps)) value += 1;
    y[i] = value;
  });
  return y;
}

std::optional<Floats> kept;

}  // namespace

NB_MODULE(isokern_calls, module) {
  using ik::python::def;
  def(module, "doubled",
      ik::python::overloads(doubled<float>, doubled<double>, doubled<int32_t>, doubled<ik::half>,
                            doubled<std::complex<float>>));
  def(
      module, "axpy", [](float a, const Floats& x, const Floats& y) { y += a * x; }, nb::arg("a"), nb::arg("x"),
      nb::arg("y"));
  def(module, "scaled", ik::python::overloads(scaled<float>, scaled<double>, scaled<int64_t>));
  def(module, "either", [](const Floats& x, const std::optional<Floats>& y) { return y.value_or(x); });
  def(module, "same", [](Floats x) { return x; });
  def(module, "transposed", [](const Floats& x) { return x.transpose(); });
  def(module, "flipped", [](const Floats& x) { return ik::flip(x, 0); });
  def(module, "address", [](const Floats& x) { return reinterpret_cast<uintptr_t>(x.data()); });
  def(module, "device", [](const Floats& x) { return x.device().id(); });
  def(module, "ramp", [](int count) { return ik::arange<float>(0, count); });
  def(module, "summary", [](const Floats& x) {
    return std::tuple(ik::sum(x).item(), x > 0, std::vector{x.copy(), x});
  });
  def(
      module, "biased",
      [](const Floats& x, const std::optional<Floats>& bias) { return bias ? Floats(x + *bias) : x.copy(); },
      nb::arg("x"), nb::arg("bias") = nb::none());
  def(module, "joined", [](const std::vector<Floats>& parts) { return ik::concatenate(parts); });
  def(module, "gather", [](const Floats& x, const ik::Array<int64_t>& at) {
    auto y = ik::empty<float>(at.shape());
    ik::launch(at.shape(), [&](ik::Index i) { y[i] = x[at[i]]; });
    return y;
  });
  def(module, "stale", [](const Floats& x) {
    const auto next = x + 1;
    x.fill(0);
    return next.eval();
  });
  def(module, "load", [](const std::string& path) { return ik::load_npy<float>(path); });
  def(module, "huge", [](const Floats& /*x*/) { return ik::zeros<float>(int64_t{1} << 50); });
  def(module, "keep", [](const Floats& x) { kept = x; });
  def(module, "release", [] { return std::exchange(kept, std::nullopt); });
  def(module, "count_up", count_up);
  def(module, "meet", meet);
  def(module, "shifted", [](const Floats& x, const nb::dict& options) {
    const nb::gil_scoped_acquire gil;
    return x + nb::cast<float>(options["by"]);
  });
}
