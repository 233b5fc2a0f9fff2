// Runs the calls that library.py asks for. Each line of the input is "DEVICE FUNCTION TYPE VIEW NUMBER...", and the
// operands are in FOLDER/in.npz. The results go to FOLDER/out.npz, and the answer is "ok" or the error's message.
#include <iostream>
#include <isokern/isokern.hpp>
#include <iterator>
#include <sstream>

namespace {

namespace ik = isokern;
using Results = std::vector<ik::NamedArray>;
using Indices = ik::Array<int64_t>;

struct Call {
  std::string function;
  int view = 0;
  std::vector<int64_t> n;
  ik::Npz file;

  /// An operand, with its values in another layout.
  template <class T>
  [[nodiscard]] ik::Array<T> operand(const char* name) const {
    ik::Array<T> x = file.get<T>(name);
    if (view == 0 || x.rank() == 0) return x;
    if (view == 1) return x.transpose().copy().transpose();
    return view == 2 ? x.flip(-1).copy().flip(-1) : ik::repeat(x, 2, 0).eval().slice(0, 1, 2 * x.shape()[0], 2);
  }
  [[nodiscard]] std::vector<int64_t> from(ptrdiff_t first) const { return {n.begin() + first, n.end()}; }
};

template <class... X>
Results results(const X&... x) {
  Results all;
  (all.emplace_back(std::to_string(all.size()), x), ...);
  return all;
}

template <class T>
Results listed(const std::vector<ik::Array<T>>& arrays) {
  Results all;
  for (const ik::Array<T>& array : arrays) all.emplace_back(std::to_string(all.size()), array);
  return all;
}

// clang-format off
#define CALL(name, ...) if (call.function == (name)) return results(__VA_ARGS__);
#define WITH(name, value, ...) if (call.function == (name)) { const auto r = value; return results(__VA_ARGS__); }
// clang-format on

template <class T>
Results ordered(const Call& call, const ik::Array<T>& a) {
  const auto b = [&] { return call.operand<T>("b"); };
  const auto i = [&] { return call.operand<int64_t>("i"); };
  const auto w = [&] { return call.operand<float>("w"); };
  const std::vector<int64_t>& n = call.n;
  CALL("unique", ik::unique(a), ik::unique_values(a), ik::unique_counts(a).counts,
       ik::unique_inverse(a).inverse_indices)
  WITH("unique_all", ik::unique_all(a, ik::at_most(n[0])), r.result.values, r.result.indices, r.result.counts, r.count)
  CALL("sort", ik::sort(a, n[0], ik::descending), ik::argsort(a, n[0], ik::descending))
  WITH("sort_by_key", ik::sort_by_key(a, w(), n[0]), r.keys, r.values, ik::sort_by_key(a, i(), n[0]).values)
  WITH("top_k", ik::top_k(a, n[0], n[1], ik::Order(n[2])), r.values, r.indices)
  CALL("partition", ik::partition(a, n[0], n[1]), ik::argpartition(a, n[0], n[1]))
  CALL("searchsorted", ik::searchsorted(b(), a), ik::searchsorted(b(), a, ik::Side::right), ik::isin(a, b()))
  if constexpr (ik::detail::Numeric<T>) {
    WITH("histogram", ik::histogram(a, n[0]), r.counts, r.edges)
    WITH("histogram_range", ik::histogram(a, ik::Bins{n[0], double(n[1]), double(n[2])}, w()), r.counts, r.edges)
    CALL("histogram_edges", ik::histogram(a, call.operand<ik::detail::EdgeOf<T>>("e")).counts)
    CALL("segment_max", ik::segment_reduce(a, i(), ik::Max{}), ik::segment_scan(a, i(), ik::Max{}))
  }
  if constexpr (ik::detail::Integer<T>) CALL("bincount", ik::bincount(a, n[0]), ik::bincount(a, w(), n[0]))
  if constexpr (ik::detail::Real<T>) {
    CALL("softmax", ik::softmax(a, n[0]), ik::log_softmax(a, n[0]))
    CALL("logsumexp", ik::logsumexp(a, n))
    CALL("logaddexp", ik::logaddexp(a, b()), ik::reciprocal(a))
    CALL("linspace", ik::linspace<T>(double(n[0]) / 7, double(n[1]) / 7, n[2], ik::Endpoint(n[3])),
         ik::fft::fftfreq<T>(n[2] + 1, 0.3), ik::fft::rfftfreq<T>(n[2] + 1, 0.3))
  }
  if constexpr (ik::detail::Numeric<T>) CALL("arange", ik::arange<T>(int(n[0]), int(n[1]), int(n[2])))
  throw ik::Error("no such function");
}

template <class T>
Results algebraic(const Call& call, const ik::Array<T>& a) {
  const auto b = [&] { return call.operand<T>("b"); };
  const auto i = [&] { return call.operand<int64_t>("i"); };
  const auto j = [&] { return call.operand<int64_t>("j"); };
  const std::vector<int64_t>& n = call.n;
  CALL("sign", ik::sign(a), ik::square(a))
  CALL("cumprod", ik::cumprod(a, n[0]))
  CALL("tensordot", ik::tensordot(a, b(), n[0]))
  CALL("vecdot", ik::vecdot(a, b(), n[0]))
  CALL("segment_sum", ik::segment_reduce(a, i()), ik::segment_scan(a, i()))
  WITH("reduce_by_key", ik::reduce_by_key(i(), a), r.keys, r.values, ik::scan_by_key(i(), a))
  WITH("sparse", ik::sparse::from_coo(i(), j(), a, {n[0], n[1]}), r.indptr(), r.indices(), r.data(), ik::matmul(r, b()),
       r.transpose().to_dense(), r.diagonal(), ik::matmul(b().transpose(), r.transpose()))
  WITH("from_csr", ik::sparse::from_csr<int64_t>(i(), j(), a, {n[0], n[1]}), ik::matmul(r, b()),
       ik::sparse::from_dense(r.to_dense()).indices())
  if (call.function.find("fft") != std::string::npos) {
    const auto norm = ik::fft::Norm(n[0]);
    const ik::fft::Options one{n[2] > 0 ? std::optional(n[2]) : std::nullopt, n[1], norm};
    const ik::fft::OptionsN many{.axes = call.from(1), .norm = norm};
    CALL("fft", ik::fft::fft(a, one), ik::fft::ifft(a, one))
    CALL("irfft", ik::fft::irfft(a, one))
    CALL("fftn", ik::fft::fftn(a, many), ik::fft::irfftn(a, many))
    if constexpr (!ik::detail::Complex<T>) {
      CALL("rfft", ik::fft::rfft(a, one))
      CALL("rfftn", ik::fft::rfftn(a, many))
    }
  }
  if constexpr (!ik::detail::Complex<T>) return ordered(call, a);
  throw ik::Error("no such function");
}

template <class T>
Results of_any_type(const Call& call) {
  const ik::Array<T> a = call.operand<T>("a");
  const auto b = [&] { return call.operand<T>("b"); };
  const auto i = [&] { return call.operand<int64_t>("i"); };
  const auto c = [&] { return call.operand<bool>("c"); };
  const std::vector<int64_t>& n = call.n;
  CALL("compress", ik::compress(c(), a), ik::flatnonzero(a), ik::count_nonzero(a))
  WITH("compress_axis", ik::compress(c(), a, n[0], ik::at_most(n[1])), ik::compress(c(), a, n[0]), r.result, r.count)
  WITH("partition_by", ik::partition(c(), a), r.values, r.count)
  if (call.function == "nonzero") return listed(ik::nonzero(a));
  CALL("take_along_axis", ik::take_along_axis(a, i(), n[0]))
  CALL("put", (ik::put(a, i(), b()), a))
  CALL("put_along_axis", (ik::put_along_axis(a, i(), b(), n[0]), a))
  CALL("roll", ik::roll(a, n[0], n[1]), ik::roll(a, n[0]), ik::fft::fftshift(a), ik::fft::ifftshift(a, n[1]))
  CALL("tile", ik::tile(a, n))
  CALL("repeat", ik::repeat(a, n[0], n[1]), ik::repeat(a, n[0]), ik::repeat(a, i(), n[1]))
  CALL("pad", ik::pad(a, {n[0], n[1]}, T(1)))
  CALL("pad_mode", ik::pad(a, {n[0], n[1]}, ik::PadMode(n[2])))
  CALL("triangles", ik::tril(a, n[0]), ik::triu(a, n[0]), ik::matrix_transpose(a),
       ik::eye<T>(a.shape()[0], a.shape()[1], n[0]))
  CALL("diff", ik::diff(a, n[0], n[1]))
  CALL("views", ik::squeeze(a), ik::expand_dims(a, n[0]), ik::moveaxis(a, n[0], n[1]), ik::flip(a),
       ik::stack({a, a}, n[1]), std::get<0>(ik::meshgrid(a, a.slice(0, 0, 2))), ik::full_like(a, T(1)))
  if (call.function == "unstack") return listed(ik::unstack(a, n[0]));
  if constexpr (std::is_same_v<T, bool>) {
    return ordered(call, a);
  } else {
    return algebraic(call, a);
  }
}

Results dispatch(const Call& call, const std::string& type) {
  if (type == "bool") return of_any_type<bool>(call);
  if (type == "uint8") return of_any_type<uint8_t>(call);
  if (type == "int64") return of_any_type<int64_t>(call);
  if (type == "float16") return of_any_type<ik::half>(call);
  if (type == "float32") return of_any_type<float>(call);
  if (type == "float64") return of_any_type<double>(call);
  return of_any_type<std::complex<float>>(call);
}

}  // namespace

int main(int count, char** arguments) {
  const std::string folder = count > 1 ? arguments[1] : ".";
  for (const ik::Device& device : ik::devices()) {
    if (device.info().exact && device.info().fp64 && device.info().atomics64) std::cout << device.id() << ' ';
  }
  std::cout << '\n' << std::flush;
  for (std::string line; std::getline(std::cin, line); std::cout << '\n' << std::flush) {
    try {
      std::istringstream words(line);
      std::string device, type;
      Call call{.function = {}, .n = {}, .file = ik::load_npz(folder + "/in.npz")};
      words >> device >> call.function >> type >> call.view;
      call.n.assign(std::istream_iterator<int64_t>(words), {});
      const ik::UseDevice use(ik::device(device));
      ik::save_npz(folder + "/out.npz", dispatch(call, type), ik::Compression(call.view % 2));
      std::cout << "ok";
    } catch (const std::exception& error) {
      std::cout << error.what();
    }
  }
}
