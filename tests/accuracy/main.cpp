// Measures the error of every math function, and fails if one is past its bound.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <thread>

#include "conformance/cases/fast_bounds.hpp"
#include "core/ir/types.hpp"
#include "tests/accuracy/errors.hpp"
#include "tests/accuracy/evaluator.hpp"

namespace accuracy {
namespace {

using ik::conformance::Function;

struct Options {
  size_t samples = 20000;
  bool sweep = false;
  bool compare = false;
  std::vector<std::string> filters{"*"};

  [[nodiscard]] bool selects(const std::string& name) const {
    return std::ranges::any_of(filters,
                               [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
  }
};

struct Worst {
  double error = 0;
  std::string at = {};
};

/// The greatest `error(k)` for k below `count`, on all cores.
template <class Error, class Describe>
void find_worst(size_t count, Worst& worst, Error error, Describe describe) {
  const size_t piece = count / 1024 + 1;
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::vector<std::jthread> threads;
  while (threads.size() < std::thread::hardware_concurrency()) {
    threads.emplace_back([&] {
      std::pair<double, size_t> mine{0, 0};
      for (size_t first = 0; (first = next.fetch_add(piece)) < count;) {
        for (size_t k = first; k < std::min(first + piece, count); ++k) {
          if (const double next_error = error(k); next_error > mine.first) mine = {next_error, k};
        }
      }
      const std::scoped_lock lock(mutex);
      if (mine.first > worst.error) worst = {mine.first, describe(mine.second)};
    });
  }
}

template <class T>
std::string show(T x) {
  if constexpr (ik::detail::Complex<T>) {
    return fmt::format("({}, {})", x.real(), x.imag());
  } else {
    return fmt::format("{}", x);
  }
}

/// Near its roots below 0, lgamma's error is absolute.
template <class W>
W least_magnitude(bool is_lgamma, W x) {
  return is_lgamma && x < 0 ? 1 : 0;
}

template <ik::detail::Real T>
auto make_judge(const std::string& name) {
  return [&oracle = real_oracle(name), is_lgamma = name == "lgamma"](T got, T x, T y) {
    return error_of(got, oracle.exact != nullptr ? oracle.exact(x, y) : std::nextafter(x, y),
                    least_magnitude<Wide>(is_lgamma, x));
  };
}

/// Zeros, infinities and NaN are left to tests/api/complex.cpp.
template <ik::detail::Complex T>
auto make_judge(const std::string& name) {
  return [&oracle = complex_oracle(name)](T got, T z, T w) {
    const std::complex<Wide> exact = oracle.exact(z, w);
    const Wide condition = oracle.condition != nullptr ? oracle.condition(z, w) : 1;
    const bool judged =
        std::isfinite(std::abs(std::complex<Wide>(z)) + std::abs(std::complex<Wide>(w)) + std::abs(exact)) &&
        z != T() && condition * std::numeric_limits<ik::detail::PartOf<T>>::epsilon() < 0.01;
    return judged ? error_of(got, exact, oracle.plain_products) / static_cast<double>(condition) : 0;
  };
}

template <class T>
Worst sample(const Function<T>& function, Evaluator<T>& evaluator, size_t count) {
  Worst worst;
  const auto judge = make_judge<T>(function.name);
  const auto in = ik::conformance::function_inputs(function, count);
  evaluator.run(
      [&] {
        return std::array{ik::array(in[0]), ik::array(in[1])};
      },
      [&](const T* got) {
        find_worst(
            in[0].size(), worst, [&](size_t k) { return judge(got[k], in[0][k], in[1][k]); },
            [&](size_t k) {
              return fmt::format("{}{} gives {}", show(in[0][k]), function.operands > 1 ? ", " + show(in[1][k]) : "",
                                 show(got[k]));
            });
      });
  return worst;
}

/// Every float. Each is followed by its negative.
void sweep(const std::string& name, Evaluator<float>& evaluator, Worst& worst) {
  constexpr uint32_t piece = 1 << 25;
  const RealOracle& oracle = real_oracle(name);
  const bool is_lgamma = name == "lgamma";
  for (uint32_t first = 0; first >> 31 == 0; first += piece) {
    const auto inputs = [&] {
      const auto x = ik::empty<float>(2 * piece);
      ik::launch(x.shape(), [&](const ik::Index& i) {
        x[i] = ik::bit_cast<float>(rotl(ik::cast<uint32_t>(i), -1) + ik::param(first));
      });
      return std::array{x, x};
    };
    const auto input = [&](size_t k) { return std::bit_cast<float>(first + static_cast<uint32_t>(k)); };
    evaluator.run(inputs, [&](const float* got) {
      const auto error = [&](size_t k) {
        const double x = input(k);
        const double exact = oracle.quick(x);
        const double mirrored = oracle.symmetry != 0 ? oracle.symmetry * exact : oracle.quick(-x);
        // Most results are the nearest float, and the sample has shown how far off those can be.
        const auto miss = [&](float result, double right, double at) {
          const bool nearest = std::bit_cast<uint32_t>(result) == std::bit_cast<uint32_t>(static_cast<float>(right));
          return nearest ? 0 : error_of(result, right, least_magnitude(is_lgamma, at));
        };
        return std::max(miss(got[2 * k], exact, x), miss(got[2 * k + 1], mirrored, -x));
      };
      find_worst(piece, worst, error, [&](size_t k) { return "+-" + show(input(k)); });
    });
  }
}

std::vector<ik::Device> compiling_devices() {
  std::vector<ik::Device> devices = ik::devices();
  std::erase(devices, ik::device("reference"));
  return devices;
}

template <class T>
bool check_type(const Options& options) {
  std::vector<ik::Device> others = options.compare ? compiling_devices() : std::vector<ik::Device>();
  std::erase_if(others, [](const ik::Device& device) {
    return device.id() == "cpu" || !device.info().exact || !device.supports<T>();
  });
  bool all_right = true;
  for (const Function<T>& function : ik::conformance::functions<T>()) {
    const std::string name = fmt::format("{}/{}", ik::ir::name(ik::detail::type_of<T>), function.name);
    if (!options.selects(name)) continue;
    const auto start = std::chrono::steady_clock::now();
    const bool swept = options.sweep && std::is_same_v<T, float> && function.operands == 1;
    Evaluator<T> evaluator(function, others);
    Worst worst = sample(function, evaluator, swept ? Options().samples : options.samples);
    if constexpr (std::is_same_v<T, float>) {
      if (swept) sweep(function.name, evaluator, worst);
    }
    const double bound =
        ik::detail::Complex<T> ? complex_oracle(function.name).bound : real_oracle(function.name).bound;
    const bool right = worst.error <= bound && evaluator.differing().empty();
    all_right = all_right && right;
    fmt::print("{:<6} {:<14} {:6.3f} ulp of {:<3} same bits on {}/{} {} {:5.1f} s  {}\n", right ? "ok" : "FAILED", name,
               worst.error, bound, others.size() - evaluator.differing().size(), others.size(),
               fmt::join(evaluator.differing(), " "),
               std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), worst.at);
    std::fflush(stdout);
  }
  return all_right;
}

bool check_fast(const Options& options) {
  bool all_right = true;
  for (const ik::conformance::FastBound& function : ik::conformance::fast_bounds()) {
    if (!options.selects(std::string("fast/") + function.name)) continue;
    std::string figures;
    double worst = 0;
    for (const ik::Device& device : options.compare ? compiling_devices() : std::vector{ik::device("cpu")}) {
      const ik::UseDevice use(device);
      const double error = function.measure(std::min<size_t>(options.samples, 1000000));
      figures += fmt::format("  {} {:.1f}", device.id(), error);
      worst = std::max(worst, error);
    }
    all_right = all_right && worst <= function.bound;
    fmt::print("{:<6} fast/{:<12} of {} times 2^-24:{}\n", worst <= function.bound ? "ok" : "FAILED", function.name,
               function.bound, figures);
  }
  return all_right;
}

}  // namespace
}  // namespace accuracy

int main(int argc, char** argv) {
  using namespace accuracy;
  Options options;
  CLI::App app("Measures the errors of isokern's math functions.");
  app.add_option("--samples", options.samples, "Seeded inputs for each function, hard cases included");
  app.add_flag("--sweep", options.sweep, "Try every input of each one-argument float function");
  app.add_flag("--compare", options.compare, "Also check that every exact device gives the bits of cpu");
  app.add_option("filters", options.filters, "Globs for names such as f32/exp, c128/pow or fast/sin");
  CLI11_PARSE(app, argc, argv);
  const std::array results{check_type<float>(options), check_type<double>(options),
                           check_type<std::complex<float>>(options), check_type<std::complex<double>>(options),
                           check_fast(options)};
  return std::ranges::count(results, false) == 0 ? 0 : 1;
}
