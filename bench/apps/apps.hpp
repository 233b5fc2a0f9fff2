// What the whole applications share. Each is written as a user of the manual would write it, with no tuning, and has a
// twin with the same algorithm. A run always starts from the same inputs, so repeating it changes neither its work nor
// its result.
#pragma once

#include <algorithm>
#include <cmath>

#include "bench/workloads.hpp"

namespace isokern::bench::apps {

// Each of these appends the workloads of the file that it is named after.
void add_cg(std::vector<Workload>& all);
void add_docking(std::vector<Workload>& all);
void add_lbm(std::vector<Workload>& all);
void add_md(std::vector<Workload>& all);
void add_transport(std::vector<Workload>& all);
void add_hydro(std::vector<Workload>& all);
void add_bfs(std::vector<Workload>& all);
void add_assembly(std::vector<Workload>& all);
void add_divergent(std::vector<Workload>& all);
void add_idioms(std::vector<Workload>& all);
void add_routines(std::vector<Workload>& all);

/// Appends the workload `name` with Math::exact, and "`name`/fast" with Math::fast.
void add_exact_and_fast(std::vector<Workload>& all, const std::string& name,
                        Match (*prepare)(Math math, const Device& device, Baseline& baseline, bool quick));

/// isokern's version of an application, or its twin's.
struct Version {
  std::function<void()> run;
  /// Throws Error unless the last run's results pass the host's checks. Returns those that the versions must agree on.
  std::function<std::vector<double>()> verify;
};

/// The entrants of one application.
class Versions {
 public:
  /// A twin's values must be within `tolerance` of those of `ours`, as in require_near.
  Versions(const Device& device, Version ours, double tolerance);

  void add_twin(const Baseline& baseline, Twin& twin, const Version& version);
  /// Adds a baseline that is written with isokern too.
  void add_rival(const std::string& name, const Version& version);

  /// `bytes` and `flops` are those of one run, as in Match.
  [[nodiscard]] Match match(double bytes, double flops = 0) const;

 private:
  Array<float> out_;  // only tells the device, since the results are in each version's own arrays
  Version ours_;
  double tolerance_;
  std::vector<Entrant> twins_;
};

/// One of three sizes: `tiny` for a quick run, else that for the kind of device.
inline int size_for(const Device& device, bool quick, int gpu, int cpu, int tiny) {
  if (quick) return tiny;
  return device.info().kind == DeviceKind::gpu ? gpu : cpu;
}

/// Throws Error, with `what` in its message, unless `got` is within `margin` of `expected`.
void require_within(const char* what, double got, double expected, double margin);

/// About `count` positions below `size`, evenly spread, with the last among them.
std::vector<size_t> sample_positions(size_t size, size_t count);

/// About a thousand of the values.
template <class T>
std::vector<double> samples_of(const std::vector<T>& values) {
  std::vector<double> some;
  for (const size_t position : sample_positions(values.size(), 1000)) some.push_back(values[position]);
  return some;
}

/// Pseudo-random numbers for making inputs, the same with every standard library.
class Draws {
 public:
  int below(int limit) { return static_cast<int>(next() * static_cast<uint64_t>(limit) >> 32); }
  float between(float low, float high) { return low + (high - low) * static_cast<float>(next() >> 8) * 0x1p-24F; }

 private:
  uint64_t next() { return (state_ = state_ * 6364136223846793005U + 1442695040888963407U) >> 32; }

  uint64_t state_ = 1;
};

// With these, one template is both a kernel's formula on `Val<float>` and the host's check of it on `double`.
using std::abs, std::cos, std::sin, std::sqrt;
inline double min(double a, double b) { return std::min(a, b); }
inline double max(double a, double b) { return std::max(a, b); }
inline double select(bool condition, double a, double b) { return condition ? a : b; }

}  // namespace isokern::bench::apps
