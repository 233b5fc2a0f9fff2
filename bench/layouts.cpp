// Plain launches whose speed depends on their memory access pattern: transposes, a permutation and a stencil.
#include <fmt/format.h>

#include <cmath>

#include "bench/workloads.hpp"

namespace isokern::bench {
namespace {

// The format arguments are the tile's side, and the number of rows of threads that move it.
constexpr const char* tiled_transpose = R"(SHARED float tile[{0}][{0} + 1];
const int left = GROUP_X * {0}, top = GROUP_Y * {0}, i = LOCAL_Y, j = LOCAL_X;
for (int k = 0; k < {0}; k += {1}) tile[i + k][j] = x[(top + i + k) * n + left + j];
BARRIER;
for (int k = 0; k < {0}; k += {1}) out[(left + i + k) * n + top + j] = tile[j][i + k];
)";

constexpr const char* transpose_loops = R"(#pragma omp parallel for num_threads(threads)
for (long j = 0; j < n; ++j)
  for (long k = 0; k < n; ++k) out[j * n + k] = x[k * n + j];
)";

// The format arguments are the result's extents, and then the input's strides along those axes.
constexpr const char* permute_loops = R"(#pragma omp parallel for collapse(2) num_threads(threads)
for (long a = 0; a < {0}; ++a) for (long b = 0; b < {1}; ++b) for (long c = 0; c < {2}; ++c)
  for (long d = 0; d < {3}; ++d) for (long e = 0; e < {4}; ++e) for (long f = 0; f < {5}; ++f)
    out[((((a * {1} + b) * {2} + c) * {3} + d) * {4} + e) * {5} + f] =
        x[a * {6} + b * {7} + c * {8} + d * {9} + e * {10} + f * {11}];
)";

// Each thread marches through {2} planes, and keeps its own column in registers. The group is {0} by {1} threads.
constexpr const char* marching_stencil = R"(const int across = (n + {0} - 1) / {0};
const int i = GROUP_X % across * {0} + LOCAL_X, j = GROUP_X / across * {1} + LOCAL_Y, first = 1 + GROUP_Y * {2};
if (i < 1 || j < 1 || i > n - 2 || j > n - 2) return;
int at = (first * n + j) * n + i;
float below = x[at - n * n], here = x[at];
#pragma unroll
for (int k = 0; k < {2}; ++k, at += n * n) {{
  if (first + k > n - 2) return;
  const float above = x[at + n * n];
  out[at] = here + 0.125f * (x[at - 1] + x[at + 1] + x[at - n] + x[at + n] + below + above - 6 * here);
  below = here, here = above;
}}
)";

constexpr const char* stencil_loops = R"(#pragma omp parallel for num_threads(threads)
for (long k = 1; k < n - 1; ++k) for (long j = 1; j < n - 1; ++j) for (long i = 1; i < n - 1; ++i) {
  const long at = (k * n + j) * n + i;
  out[at] = x[at] + 0.125f * (x[at - 1] + x[at + 1] + x[at - n] + x[at + n] + x[at - n * n] + x[at + n * n] - 6 * x[at]);
}
)";

size_t groups_for(int64_t items, size_t size) { return (static_cast<size_t>(items) + size - 1) / size; }

Match against(const Entrant& ours, const Operands& on, Baseline& baseline, const std::string& loops,
              const std::vector<NativeGroups>& kernels) {
  Match match{ours, {}, 8.0 * static_cast<double>(ours.out.size())};
  const auto add = [&](const Submit& submit) {
    if (submit) match.rivals.push_back({baseline.name(), submit, ours.out, ours.check});
  };
  add(baseline.loops(loops, on));
  for (const NativeGroups& kernel : kernels) add(baseline.grouped(kernel, on));
  return match;
}

Match transpose(bool by_coordinates, const Device& device, Baseline& baseline, bool quick) {
  const int64_t n = square_side(device, quick);
  const Arrays a{empty<float>({n, n}, device), noise({n, n}, 1, device), empty<float>(1, device)};
  const Array<float> transposed = a.x.transpose();
  const auto run = [=] {
    launch(a.out.shape(), [&](const Index& i) {
      if (by_coordinates) {
        a.out(i[0], i[1]) = a.x(i[1], i[0]);
      } else {
        a.out[i] = transposed[i];
      }
    });
  };
  std::vector<NativeGroups> kernels;
  for (const auto [side, rows] : {std::array<size_t, 2>{32, 8}, {32, 4}, {64, 4}})
    kernels.push_back(
        {fmt::format(tiled_transpose, side, rows), {groups_for(n, side), groups_for(n, side)}, {side, rows}});
  return against({"isokern", repeated(run), a.out, [=] { require_same_samples(a.out, transposed); }}, a.operands(n),
                 baseline, transpose_loops, kernels);
}

Match permutation(const Device& device, Baseline& baseline, bool quick) {
  const int64_t first = std::clamp<int64_t>(24 * large_count(device, quick) >> 28, 1, 24);
  const Array<float> x = noise({first, 20, 28, 30, 22, 26}, 1, device);
  const Array<float> permuted = x.permute({5, 3, 1, 4, 0, 2});
  const Arrays a{empty<float>(permuted.shape(), device), x, empty<float>(1, device)};
  const auto run = [=] { launch(a.out.shape(), [&](const Index& i) { a.out[i] = permuted[i]; }); };
  const Shape& n = permuted.shape();
  const std::vector<int64_t> s = permuted.strides();
  Match match = against(
      {"isokern", repeated(run), a.out, [=] { require_same_samples(a.out, permuted); }}, a.operands(0), baseline,
      fmt::format(permute_loops, n[0], n[1], n[2], n[3], n[4], n[5], s[0], s[1], s[2], s[3], s[4], s[5]), {});
  match.runs_alone = true;
  return match;
}

Match stencil(const Device& device, Baseline& baseline, bool quick) {
  const int64_t n = cube_side(device, quick);
  const Arrays a{empty<float>({n, n, n}, device), noise({n, n, n}, 1, device), empty<float>(1, device)};
  std::vector<NativeGroups> kernels;
  for (const auto [width, height, planes] : {std::array<size_t, 3>{128, 2, 1}, {128, 2, 4}, {64, 4, 8}, {32, 8, 16}}) {
    kernels.push_back({fmt::format(marching_stencil, width, height, planes),
                       {groups_for(n, width) * groups_for(n, height), groups_for(n - 2, planes)},
                       {width, height}});
  }
  return against(heat_step(a.out, a.x), a.operands(n), baseline, stencil_loops, kernels);
}

}  // namespace

int64_t square_side(const Device& device, bool quick) {
  return static_cast<int64_t>(std::sqrt(static_cast<double>(large_count(device, quick)))) / 64 * 64;
}

int64_t cube_side(const Device& device, bool quick) {
  return static_cast<int64_t>(std::cbrt(static_cast<double>(large_count(device, quick)))) / 16 * 16;
}

Entrant heat_step(const Array<float>& out, const Array<float>& u) {
  const int64_t n = u.shape()[0];
  const auto run = [=] {
    launch({n - 2, n - 2, n - 2}, [&](const Index& i) {
      const Int z = i[0] + 1;
      const Int y = i[1] + 1;
      const Int x = i[2] + 1;
      const Val<float> here = u(z, y, x);
      out(z, y, x) = here + 0.125F * (u(z, y, x - 1) + u(z, y, x + 1) + u(z, y - 1, x) + u(z, y + 1, x) +
                                      u(z - 1, y, x) + u(z + 1, y, x) - 6 * here);
    });
  };
  const auto check = [=] {
    for (const auto [z, y] : {std::array<int64_t, 2>{1, 1}, {n / 3, n / 2}, {n - 2, n - 2}}) {
      const auto line = [&](int64_t plane, int64_t row) { return u.at(0, plane).at(0, row).to_vector(); };
      const std::array lines{line(z, y), line(z, y - 1), line(z, y + 1), line(z - 1, y), line(z + 1, y)};
      const std::vector<float> got = out.at(0, z).at(0, y).to_vector();
      for (size_t x = 1; x + 1 < got.size(); ++x) {
        double around = double{lines[0][x - 1]} + lines[0][x + 1];
        for (size_t k = 1; k < lines.size(); ++k) around += lines[k][x];
        require_near(got[x], lines[0][x] + 0.125 * (around - 6.0 * lines[0][x]), 1e-5);
      }
    }
  };
  return {"isokern", repeated(run), out, check};
}

void add_layouts(std::vector<Workload>& all) {
  all.push_back({"transpose/linear", std::bind_front(transpose, false)});
  all.push_back({"transpose/coordinates", std::bind_front(transpose, true)});
  all.push_back({"permute", permutation});
  all.push_back({"stencil", stencil});
}

}  // namespace isokern::bench
