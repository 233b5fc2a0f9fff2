// Cases that give every arithmetic operation and math function millions of inputs, for faults that few inputs show.
#include "conformance/cases/bulk.hpp"

#include "conformance/cases/functions.hpp"

namespace isokern::conformance {
namespace {

template <class T>
void casts(const ResultBits& out, const Val<T>& a) {
  for_integers([&]<class To>(To) { out("a cast to " + type_name<To>(), cast<To>(a)); });
  out("a cast to f32", cast<float>(a));
  out("a cast to f16", cast<half>(a));
  out("a cast to bf16", cast<bfloat16>(a));
}

template <detail::Integer T>
void operations(const ResultBits& out, const Val<T>& a, const Val<T>& b, const Val<T>& c) {
  integer_operations(out, a, b);
  out("a << (b & 63)", a << (b & 63));
  out("a >> (b & 63)", a >> (b & 63));
  out("a * b + c", a * b + c);
  out("a / 7", a / constant(T{7}));
  out("popcount(a)", popcount(a));
  out("clz(a)", clz(a));
  out("ctz(a)", ctz(a));
  out("mul_hi(a, b)", mul_hi(a, b));
  out("rotl(a, b)", rotl(a, b));
  casts(out, a);
}

template <detail::Real T>
void operations(const ResultBits& out, const Val<T>& a, const Val<T>& b, const Val<T>& c) {
  arithmetic(out, a, b);
  out("sqrt(abs(a))", sqrt(abs(a)));
  out("1 / a", constant(1) / a);
  out("a * b + c", a * b + c);
  out("fma(a, b, c)", fma(a, b, c));
  out("fma(a, b, -a * b)", fma(a, b, -a * b));
  out("floor(a)", floor(a));
  out("ceil(a)", ceil(a));
  out("trunc(a)", trunc(a));
  out("rint(a)", rint(a));
  casts(out, a);
  if constexpr (std::is_same_v<T, double>) {
    const Val<uint64_t> bits = bit_cast<uint64_t>(a) >> (bit_cast<uint64_t>(b) & 63);
    for_integers([&]<class From>(From) { out("a cast from " + type_name<From>(), cast<T>(cast<From>(bits))); });
    out("a cast from f32", cast<T>(cast<float>(a)));
  }
}

template <class T>
void add_bulk_functions(Cases& cases) {
  constexpr size_t in_a_kernel = 8;
  const std::vector<Function<T>> all = functions<T>();
  for (size_t first = 0; first < all.size(); first += in_a_kernel) {
    const size_t last = std::min(first + in_a_kernel, all.size()) - 1;
    const auto apply = [=](const ResultBits& out, const Val<T>& a, const Val<T>& b, const Val<T>& /*c*/) {
      for (size_t k = first; k <= last; ++k)
        out(all[k].name + (all[k].operands == 1 ? "(a)" : "(a, b)"), all[k].apply(a, b));
    };
    cases.push_back(
        bulk_case<T>("bulk/" + type_name<T>() + '/' + all[first].name + "-to-" + all[last].name, 1 << 21, apply));
  }
}

}  // namespace

void add_bulk(Cases& cases) {
  const auto add = [&]<class T>(T) {
    const auto apply = [](const auto&... arguments) { operations<T>(arguments...); };
    cases.push_back(bulk_case<T>("bulk/" + type_name<T>(), sizeof(T) > 2 ? 1 << 22 : 1 << 21, apply));
  };
  for_integers(add);
  for_floats(add);
  add_bulk_functions<float>(cases);
  add_bulk_functions<double>(cases);
}

}  // namespace isokern::conformance
