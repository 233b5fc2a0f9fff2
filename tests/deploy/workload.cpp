// A user's program, for the tests of bundles and of the disk cache.
// usage: workload [--load BUNDLE] MODE N [WORD]. It prints a hash of its results' bits, and the device's counts.
#include <cstdio>
#include <cstring>
#include <functional>
#include <isokern/isokern.hpp>
#include <map>
#include <numeric>

namespace ik = isokern;

namespace {

uint64_t hash = 0;

template <class T>
void keep(const ik::Array<T>& result) {
  for (const T& value : result.to_vector()) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    hash = (hash + bits + 1) * 0x9e3779b97f4a7c15;
  }
}

ik::Array<float> noise(const ik::Shape& shape) { return ik::random::uniform<float>(shape, 7); }

/// Two kernels. `word` names the second.
void plain(int64_t n, const std::string& word) {
  const auto x = ik::full<std::complex<float>>({n, 3}, {3, 4});
  const auto y = ik::empty<float>(x.shape());
  const auto body = [&](const ik::Index& i) { y[i] = ik::exp(ik::abs(x[i]) / ik::cast<float>(i % n + 1)); };
  ik::launch(x.shape(), body, {.name = word});
  keep(y);
}

/// As a program would be before and after an edit to a function that its kernel calls.
void helper(int64_t n, const std::string& word) {
  const auto step = [&](const ik::Int& k) { return word == "edited" ? k * k : k + k; };
  const auto y = ik::empty<int64_t>(n);
  ik::launch(n, [&](const ik::Index& i) { y[i] = step(i); });
  std::printf("last %ld\n", y.to_vector().back());
}

/// One kernel, with the operands of a difference evaluated as g++ or as clang would.
void order(int64_t n, const std::string& word) {
  const auto a = ik::array(std::vector<float>(static_cast<size_t>(n), 5));
  const auto b = ik::array(std::vector<float>(static_cast<size_t>(n), 7));
  const auto y = ik::empty<float>(n);
  ik::launch(n, [&](const ik::Index& i) {
    ik::Val<float> left;
    ik::Val<float> right;
    if (word == "reversed") right = b[i] * 3.0F;
    left = a[i] * 2.0F;
    if (word != "reversed") right = b[i] * 3.0F;
    y[i] = left - right;
  });
  std::printf("last %g\n", static_cast<double>(y.to_vector().back()));
}

/// Strides and alignments that the size picks, in a graph, and a check.
void views(int64_t n, const std::string& /*word*/) {
  const auto base = noise({n + 8, 6});
  const auto x = n % 2 == 0 ? base.slice(0, 0, n) : base.slice(0, 1, n + 1).flip(1);
  const auto y = ik::empty<float>(x.shape());
  ik::record([&] {
    ik::launch(x.shape(), [&](const ik::Index& i) {
      ik::check(x[i] >= 0, "negative");
      y[i] = x[i] + ik::cast<float>(i[0]);
    });
  }).replay();
  keep(y);
}

/// One kernel, which goes in tiles once it is large.
void transposed(int64_t n, const std::string& /*word*/) {
  std::vector<int32_t> values(static_cast<size_t>(n * n));
  std::iota(values.begin(), values.end(), 0);
  const auto x = ik::array(values, {n, n}).transpose();
  const auto y = ik::empty<int32_t>(x.shape());
  ik::launch(x.shape(), [&](const ik::Index& i) { y[i] = x[i]; });
  keep(y);
}

void library(int64_t n, const std::string& /*word*/) {
  const auto x = noise({n, 5});
  keep(ik::sum(x));
  keep(ik::sum(ik::sqrt(x), {0}));
  keep(ik::argmax(x));
  keep(ik::cumsum(x, 0));
  keep(ik::sort(ik::cast<uint8_t>(x * 200.0F), 0));
  keep(ik::matmul(x.transpose(), x));
  keep(ik::nn::conv2d(x.reshape({1, 1, n, 5}), noise({2, 1, 3, 3}), noise({2}), ik::nn::relu, {.padding = 1}));
  const auto visits = ik::zeros<int32_t>(n);
  keep(ik::launch_reduce(
      n, [&](const ik::Index& i) { return visits[i] += 1; }, ik::Sum{}));
  keep(visits);
}

/// N kernels that differ.
void many(int64_t n, const std::string& /*word*/) {
  const auto y = ik::empty<int64_t>(4);
  for (int64_t k = 0; k < n; ++k) {
    ik::launch(4, [&](const ik::Index& i) { y[i] = i + ik::constant(k); });
    keep(y);
  }
}

/// A layout that was not precompiled, N times.
void toil(int64_t n, const std::string& word) {
  const auto base = ik::array(std::vector<int32_t>(2048));
  const auto y = word == "strided" ? base.slice(0, 0, 2048, 2) : base;
  for (int64_t k = 0; k < n; ++k) ik::launch(y.shape(), [&](const ik::Index& i) { y[i] += 1; });
  keep(base);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, std::function<void(int64_t, const std::string&)>> modes{
      {"plain", plain},     {"helper", helper}, {"order", order}, {"views", views},
      {"library", library}, {"many", many},     {"toil", toil},   {"transposed", transposed}};
  std::vector<std::string> words(argv + 1, argv + argc);
  for (; words.at(0) == "--load"; words.erase(words.begin(), words.begin() + 2)) ik::load_bundle(words.at(1));
  modes.at(words.at(0))(std::stoll(words.at(1)), words.size() > 2 ? words[2] : "");
  const ik::DeviceStats stats = ik::device().stats();
  std::printf("hash %lx, %ld compilations, %ld loads\n", hash, stats.compilations, stats.loads);
} catch (const std::exception& error) {
  std::printf("threw: %s\n", error.what());
  return 1;
}
