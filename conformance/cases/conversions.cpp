// Cases for `cast` from every type to every type, and for `bit_cast`.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

template <class T>
Array<T> inputs() {
  std::vector<T> values = operand_pairs<T>()[1].to_vector();
  if constexpr (std::is_floating_point_v<T>) {
    // Adds values on both sides of every integer type's limits.
    for (const int power : {7, 8, 15, 16, 31, 32, 63, 64}) {
      for (const T limit : {std::ldexp(T{1}, power), -std::ldexp(T{1}, power)}) {
        values.insert(values.end(),
                      {limit, limit - 1, limit + 1, std::nextafter(limit, T{0}), std::nextafter(limit, 2 * limit)});
      }
    }
  }
  return array(values);
}

template <class From, class... To>
void convert(Probe& probe) {
  const Array<From> x = inputs<From>();
  record_values(probe, x.shape(), [&](const Index& i, const Outputs& out) {
    const Val<From> value = x[i];
    const auto convert_to = [&]<class T>(T) {
      out("cast to " + type_name<T>(), cast<T>(value));
      if constexpr (requires { bit_cast<T>(value); }) out("bit_cast to " + type_name<T>(), bit_cast<T>(value));
    };
    (convert_to(To{}), ...);
  });
}

void conversion_answers(Probe& probe) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Array<float> x = array<float>({std::nanf(""), infinity, -infinity, -1.9F, 0x1p31F});
  const Array<int32_t> out = Probe::filled<int32_t>(5);
  probe.launch(5, [&](const Index& i) { out[i] = cast<int32_t>(x[i]); });
  probe.expect<int32_t>("float to int32_t", out, {0, INT32_MAX, INT32_MIN, -1, INT32_MAX});
}

}  // namespace

void add_conversions(Cases& cases) {
  cases.push_back({"conversions/known-answers", conversion_answers});
  for_all_types([&]<class T>(T) {
    const std::string name = "conversions/" + type_name<T>();
    cases.push_back({name,
                     convert<T, bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half,
                             bfloat16, float, std::complex<float>>,
                     needs_for<T>});
    cases.push_back(
        {name + "/to-f64", convert<T, double, std::complex<double>>, {.fp64 = true, .exact = detail::Floating<T>}});
  });
}

}  // namespace isokern::conformance
