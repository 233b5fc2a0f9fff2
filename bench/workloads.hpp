// The list of workloads, the form in which each is measured, and the helpers that their files share.
#pragma once

#include <functional>
#include <isokern/isokern.hpp>
#include <optional>
#include <string>
#include <vector>

#include "bench/baselines/baseline.hpp"

namespace isokern::bench {

/// One implementation of a workload: isokern's, or a rival's.
struct Entrant {
  std::string name;
  Submit submit;
  Array<float> out;  // on the device that it runs on
  /// Throws Error unless `out` is right.
  std::function<void()> check;
  double work = 1;  // the amount of work in one submission, relative to isokern's entrant
  /// If set, it is called before each run, and is not timed.
  std::function<void()> restore = {};
};

/// A workload that is ready to be measured: isokern's entrant and its rivals.
struct Match {
  Entrant ours;
  std::vector<Entrant> rivals;  // the fastest counts; none if the machine has no baseline for it
  double bytes;                 // the bytes moved, counting each input and output once
  bool runs_alone = false;      // whether it is worth measuring with no rival
  double flops = 0;             // the operations of one run if it is bound by arithmetic, or else 0
  bool is_double = false;       // whether that arithmetic is
};

struct Workload {
  /// A call of a sweep.
  struct Drawn {
    std::string description;
    std::string json;
  };

  std::string name;
  std::function<Match(const Device& device, Baseline& baseline, bool quick)> prepare;
  std::optional<Drawn> drawn = {};
};

std::vector<Workload> all_workloads();
/// The launch in an .ikr file, named by its path. Throws FileError, without the path.
Workload captured_workload(const std::string& path);

// Each of these appends the workloads of the file that it is named after.
void add_elementwise(std::vector<Workload>& all);
void add_layouts(std::vector<Workload>& all);
void add_cliffs(std::vector<Workload>& all);
void add_groups(std::vector<Workload>& all);
void add_library(std::vector<Workload>& all);
void add_products(std::vector<Workload>& all);
void add_nn(std::vector<Workload>& all);
void add_apps(std::vector<Workload>& all);

/// The copy of a large array, whose bandwidth is the ceiling for the other workloads.
Match copies(const Device& device, Baseline& baseline, bool quick);

// The helpers below are shared by the files of workloads.

struct Arrays {
  Array<float> out;
  Array<float> x;
  Array<float> y;
  float scalar = 0;

  [[nodiscard]] Operands operands(int64_t count) const { return {out.data(), x.data(), y.data(), scalar, count}; }
};

/// A number of floats that far exceeds the caches, and of which six arrays fit the device: at most 2^28, or 2^26 on a
/// CPU.
int64_t large_count(const Device& device, bool quick);
/// An array of pseudo-random values in [-4, 4).
Array<float> noise(const Shape& shape, uint32_t seed, const Device& device);
Submit repeated(std::function<void()> once);
/// Throws Error unless the two differ by at most `tolerance`, relative to 1 + |expected|.
void require_near(double got, double expected, double tolerance);

/// The side of a square, and of a cube, of about `large_count` elements, rounded down to a multiple of 64 and of 16:
/// 16384 and 640 on a large GPU.
int64_t square_side(const Device& device, bool quick);
int64_t cube_side(const Device& device, bool quick);

/// An entrant that applies the 7-point stencil to the interior of the cube `u`.
Entrant heat_step(const Array<float>& out, const Array<float>& u);

/// Throws Error unless two arrays of one shape agree in some hundred elements, the last among them.
template <class T>
void require_same_samples(const Array<T>& got, const Array<T>& expected) {
  for (int64_t position = got.size() - 1; position >= 0; position -= got.size() / 100 | 1) {
    // One element at a time, since a kernel that gathered them would be what is under test.
    const auto element = [&](Array<T> array) {
      for (int64_t rest = position; array.rank() > 0;) {
        const int64_t extent = array.shape()[-1];
        array = array.at(-1, rest % extent);
        rest /= extent;
      }
      return static_cast<double>(array.item());
    };
    require_near(element(got), element(expected), 0);
  }
}

}  // namespace isokern::bench
