// Workloads with barriers. On a GPU the rival is the same algorithm written in the vendor's language. On the CPU it is
// the fastest OpenCL driver for that CPU, running either that native kernel or isokern's own.
#include <fmt/format.h>

#include <cmath>

#include "bench/workloads.hpp"
#include "examples/groups/matmul.hpp"
#include "examples/groups/nbody.hpp"
#include "examples/groups/transpose.hpp"

namespace isokern::bench {
namespace {

struct Grouped {
  int64_t n;
  Shape out;
  Shape x;
  Shape y;
  std::function<void(const Arrays&)> run;
  std::vector<NativeGroups> by_hand;
  /// Computes the right value of element `k` of the output, on the host.
  std::function<double(const std::vector<float>& x, const std::vector<float>& y, size_t k)> expected;
  double flops = 0;
};

constexpr const char* transpose_body = R"(SHARED float tile[32][33];
const int left = GROUP_X * 32, top = GROUP_Y * 32, i = LOCAL_Y, j = LOCAL_X;
for (int k = 0; k < 32; k += 8) if (top + i + k < n && left + j < n) tile[i + k][j] = x[(top + i + k) * n + left + j];
BARRIER;
for (int k = 0; k < 32; k += 8) if (left + i + k < n && top + j < n) out[(left + i + k) * n + top + j] = tile[j][i + k];
)";

Grouped grouped_transpose(bool large) {
  const size_t n = large ? 16384 : 4000;
  return {int64_t(n),
          {n, n},
          {n, n},
          1,
          [](const Arrays& a) { example::transpose(a.x, a.out); },
          {{transpose_body, {n / 32, n / 32}, {32, 8}}},
          [n](const auto& x, const auto& /*y*/, size_t k) { return x[k % n * n + k / n]; }};
}

constexpr const char* matmul_body = R"(SHARED float a[16][16];
SHARED float b[16][16];
const int i = LOCAL_Y, j = LOCAL_X, row = GROUP_Y * 16 + i, column = GROUP_X * 16 + j;
float sum = 0;
for (int first = 0; first < n; first += 16) {
  a[i][j] = row < n && first + j < n ? x[row * n + first + j] : 0;
  b[i][j] = first + i < n && column < n ? y[(first + i) * n + column] : 0;
  BARRIER;
  for (int k = 0; k < 16; ++k) sum += a[i][k] * b[k][j];
  BARRIER;
}
if (row < n && column < n) out[row * n + column] = sum;
)";

Grouped matmul(bool large) {
  const size_t n = large ? 2048 : 512;
  return {int64_t(n),
          {n, n},
          {n, n},
          {n, n},
          [](const Arrays& a) { example::matmul(a.x, a.y, a.out); },
          {{matmul_body, {n / 16, n / 16}, {16, 16}}},
          [n](const auto& x, const auto& y, size_t k) {
            double sum = 0;
            for (size_t j = 0; j < n; ++j) sum += double{x[k / n * n + j]} * y[j * n + k % n];
            return sum;
          },
          2.0 * static_cast<double>(n * n * n)};
}

constexpr const char* sums_body = R"(SHARED float sums[256];
const int own = LOCAL_X;
float sum = 0;
for (int k = own; k < {0}; k += 256) sum += x[GROUP_X * {0} + k];
sums[own] = sum;
for (int step = 128; step > 0; step /= 2) {{
  BARRIER;
  if (own < step) sums[own] += sums[own + step];
}}
if (own == 0) out[GROUP_X] = sums[0];
)";

/// Sums over a group with the same tree as `sums_body`. The group's first item has the total.
Val<float> sum_by_hand(const Group& g, const Val<float>& value) {
  const Shared<float> sums = g.shared<float>(256);
  sums[g.local()] = value;
  for (int step = 128; step > 0; step /= 2) {
    g.barrier();
    if_(g.local() < step, [&] { sums[g.local()] += sums[g.local() + step]; });
  }
  g.barrier();
  return sums[0];
}

/// Sums each row with one group of 256 items.
Grouped row_sums(size_t length, bool by_hand, bool large) {
  const size_t rows = (size_t{1} << (large ? 28 : 24)) / length;
  const auto run = [=](const Arrays& a) {
    launch_groups(rows, 256, [&](const Group& g) {
      Val<float> sum = length == 256 ? a.x(g.index(), g.local()) : Val<float>();
      if (length > 256) {
        for (const Int k : range(g.local(), length, 256)) sum += a.x(g.index(), k);
      }
      sum = by_hand ? sum_by_hand(g, sum) : g.reduce(sum, Sum{});
      if_(g.local() == 0, [&] { a.out[g.index()] = sum; });
    });
  };
  return {0,
          rows,
          {rows, length},
          1,
          run,
          {{fmt::format(sums_body, length), {rows, 1}, {256, 1}}},
          [length](const auto& x, const auto& /*y*/, size_t k) {
            double sum = 0;
            for (size_t j = 0; j < length; ++j) sum += x[k * length + j];
            return sum;
          }};
}

// The format arguments are the group's size, the number of bodies for each item, and the unroll factor.
constexpr const char* nbody_body = R"(SHARED float4 tile[{0}];
GLOBAL const float4* bodies = (GLOBAL const float4*)x;
const int position = GROUP_X * {0} * {1} + LOCAL_X;
float4 own[{1}];
float sx[{1}], sy[{1}], sz[{1}];
for (int b = 0; b < {1}; ++b) own[b] = bodies[position + b * {0}], sx[b] = sy[b] = sz[b] = 0;
for (int first = 0; first < n; first += {0}) {{
  tile[LOCAL_X] = bodies[first + LOCAL_X];
  BARRIER;
#pragma unroll {2}
  for (int k = 0; k < {0}; ++k) {{
    const float4 other = tile[k];
    for (int b = 0; b < {1}; ++b) {{
      const float dx = other.x - own[b].x, dy = other.y - own[b].y, dz = other.z - own[b].z;
      const float inverse = RSQRT(0.5f + dx * dx + dy * dy + dz * dz), pull = other.w * inverse * inverse * inverse;
      sx[b] += pull * dx, sy[b] += pull * dy, sz[b] += pull * dz;
    }}
  }}
  BARRIER;
}}
for (int b = 0; b < {1}; ++b) {{
  GLOBAL float* result = out + 3 * (position + b * {0});
  result[0] = sx[b], result[1] = sy[b], result[2] = sz[b];
}}
)";

Grouped nbody(Math math, bool large) {
  const size_t n = large ? 1 << 18 : 1 << 12;
  Grouped kernel{int64_t(n),
                 {n, 3},
                 {n, 4},
                 1,
                 [math](const Arrays& a) { example::nbody(a.x, a.out, 0.5F, math); },
                 {},
                 [n](const auto& x, const auto& /*y*/, size_t k) {
                   double sum = 0;
                   for (size_t j = 0; j < n; ++j) {
                     const auto apart = [&](size_t d) { return double{x[4 * j + d]} - x[k / 3 * 4 + d]; };
                     sum += x[4 * j + 3] * apart(k % 3) *
                            std::pow(0.5 + std::pow(std::hypot(apart(0), apart(1), apart(2)), 2), -1.5);
                   }
                   return sum;
                 },
                 20.0 * static_cast<double>(n * n)};  // the customary 20 flops for one pair of bodies
  for (const auto [size, bodies, unroll] :
       {std::array<size_t, 3>{256, 1, 1}, {128, 1, 32}, {256, 1, 32}, {128, 2, 32}, {256, 2, 16}, {128, 4, 8}}) {
    kernel.by_hand.push_back({fmt::format(nbody_body, size, bodies, unroll), {n / size / bodies, 1}, {size, 1}});
    if (!large) break;
  }
  return kernel;
}

/// The entrants on one device: isokern's own kernel, and then the native ones. `keep` stays alive as long as they do.
std::vector<Entrant> entrants(const Grouped& kernel, const Device& device, Baseline& baseline,
                              const std::shared_ptr<void>& keep) {
  const Arrays a{empty<float>(kernel.out, device), noise(kernel.x, 1, device), noise(kernel.y, 2, device)};
  const auto check = [=, x = std::make_shared<std::vector<float>>(a.x.to_vector()), y = a.y.to_vector()] {
    const int64_t count = a.out.size();
    for (int64_t k = count - 1; k >= 0; k -= count / 20 | 1) {
      require_near(a.out.reshape(count).at(0, k).item(), kernel.expected(*x, y, static_cast<size_t>(k)), 1e-2);
    }
  };
  std::vector<Entrant> all{{"isokern on " + device.id(), repeated([=] { kernel.run(a); }), a.out, check}};
  for (const NativeGroups& native : kernel.by_hand) {
    if (const Submit submit = baseline.grouped(native, a.operands(kernel.n))) {
      all.push_back({fmt::format("{} on {}", baseline.name(), device.id()),
                     [submit, keep](int64_t times) { submit(times); }, a.out, check});
    }
  }
  return all;
}

Match prepare_grouped(const std::function<Grouped(bool large)>& make, const Device& device, Baseline& baseline,
                      bool quick) {
  const Grouped kernel = make(device.info().kind == DeviceKind::gpu && !quick);
  const std::vector<Entrant> own = entrants(kernel, device, baseline, nullptr);
  Match match{own[0],
              {own.begin() + 1, own.end()},
              4.0 * static_cast<double>(kernel.out.size() + kernel.x.size() + kernel.y.size()),
              false,
              kernel.flops};
  for (const Device& other : device.info().backend == "cpu" ? devices() : std::vector<Device>()) {
    if (other.info().backend != "opencl" || other.info().kind != DeviceKind::cpu || other.info().max_group_size < 256)
      continue;
    const std::shared_ptr<Baseline> theirs = make_baseline(other);
    std::ranges::copy(entrants(kernel, other, *theirs, theirs), std::back_inserter(match.rivals));
  }
  return match;
}

}  // namespace

void add_groups(std::vector<Workload>& all) {
  const auto add = [&](const std::string& name, std::function<Grouped(bool)> make) {
    all.push_back({"groups/" + name, std::bind_front(prepare_grouped, std::move(make))});
  };
  add("transpose", grouped_transpose);
  add("matmul", matmul);
  add("reduce", std::bind_front(row_sums, 256U, false));
  add("reduce/by-hand", std::bind_front(row_sums, 256U, true));
  add("reduce/strided", std::bind_front(row_sums, 8192U, false));
  add("nbody", std::bind_front(nbody, Math::exact));
  add("nbody/fast", std::bind_front(nbody, Math::fast));
}

}  // namespace isokern::bench
