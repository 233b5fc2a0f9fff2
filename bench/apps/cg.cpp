// Conjugate gradients on a sparse matrix of doubles in CSR form. A run is 25 iterations, whose scalars stay on the
// device, and then the norm of the residual, which the host reads.
#include <memory>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace cg {

constexpr int iterations = 25;

struct Problem {
  std::vector<int> starts{0};
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> b;
};

/// A symmetric matrix with about `entries` scattered entries in a row. Its condition number is about 12, so that 25
/// iterations reduce the residual a million times, and those of a lesser method do not.
Problem make_problem(int n, int entries) {
  Draws draws;
  Problem problem;
  std::vector<std::vector<std::pair<int, float>>> rows(static_cast<size_t>(n));
  std::vector<float> scales;
  const float coupling = 0.15F / std::sqrt(static_cast<float>(entries));
  const int widest_gap = 2 * n / entries - 1;
  for (auto& row : rows) row.reserve(static_cast<size_t>(entries) * 5 / 4);
  for (size_t i = 0; i < rows.size(); ++i) {
    scales.push_back(draws.between(1, 3));
    for (auto j = size_t(draws.below(widest_gap)); j < i; j += size_t(1 + draws.below(widest_gap))) {
      const float value = scales[i] * scales[j] * draws.between(-coupling, coupling);
      rows[i].emplace_back(int(j), value);
      rows[j].emplace_back(int(i), value);
    }
    rows[i].emplace_back(int(i), scales[i] * scales[i]);
    problem.b.push_back(draws.between(-1, 1));
  }
  for (const auto& row : rows) {
    for (const auto& [column, value] : row) {
      problem.columns.push_back(column);
      problem.values.push_back(value);
    }
    problem.starts.push_back(static_cast<int>(problem.columns.size()));
  }
  return problem;
}

struct State {
  State(const Problem& problem, const Device& device)
      : starts(array(problem.starts, device)),
        columns(array(problem.columns, device)),
        values(array(problem.values, device)),
        b(array(problem.b, device)),
        x(zeros_like(b)),
        r(zeros_like(b)),
        p(zeros_like(b)),
        q(zeros_like(b)) {}

  Array<int> starts, columns;
  Array<double> values, b, x, r, p, q;
  std::shared_ptr<double> residual = std::make_shared<double>();
};

/// q = A v, with an item to a row.
void multiply_by_rows(const State& s, const Array<double>& v) {
  launch(v.shape(), [&](const Index& i) {
    Val<double> total = 0;
    for (auto k : range(s.starts[i], s.starts[i + 1])) total += s.values[k] * v[s.columns[k]];
    s.q[i] = total;
  });
}

/// q = A v, with a tile of 32 items to a row. The number of rows is a multiple of 4.
void multiply_by_tiles(const State& s, const Array<double>& v) {
  launch_groups(v.size() / 4, 128, [&](const Group& g) {
    const Tile tile = g.tile(32);
    const Int i = g.index() * 4 + tile.index();
    Val<double> total = 0;
    for (auto k : range(s.starts[i] + tile.local(), s.starts[i + 1], 32)) total += s.values[k] * v[s.columns[k]];
    total = tile.reduce(total, Sum{});
    if_(tile.local() == 0, [&] { s.q[i] = total; });
  });
}

/// q = A v, written once for every device.
void multiply_nested(const State& s, const Array<double>& v) {
  launch(v.shape(), [&](const Index& i) {
    s.q[i] = parallel_reduce(s.starts[i], s.starts[i + 1], [&](auto k) { return s.values[k] * v[s.columns[k]]; });
  });
}

using Multiply = void (*)(const State&, const Array<double>&);

void solve(const State& s, Multiply multiply) {
  s.x.fill(0);
  s.r.assign(s.b);
  s.p.assign(s.b);
  Array<double> rho = dot(s.r, s.r);
  for (int k = 0; k < iterations; ++k) {
    multiply(s, s.p);
    const Array<double> curvature = dot(s.p, s.q);
    const Array<double> next_rho = launch_reduce(
        s.x.shape(),
        [&](const Index& i) {
          const Val<double> alpha = rho() / curvature();
          s.x[i] += alpha * s.p[i];
          s.r[i] -= alpha * s.q[i];
          return s.r[i] * s.r[i];
        },
        Sum{});
    const auto beta = next_rho / rho;
    s.p.assign(s.r + beta * s.p);
    rho = next_rho;
  }
  multiply(s, s.x);
  *s.residual = norm(s.b - s.q).item();
}

constexpr const char* twin_source = R"c(
#define MATRIX const int* __restrict__ starts, const int* __restrict__ columns, const double* __restrict__ values
KERNEL(multiply_by_rows, MATRIX, const double* __restrict__ v, double* __restrict__ q) {
  EACH(i) {
    double total = 0;
    const int first = starts[i], end = starts[i + 1];
    OMP(simd reduction(+ : total))
    for (int k = first; k < end; ++k) total += values[k] * v[columns[k]];
    q[i] = total;
  }
}
#if GPU
KERNEL(multiply_by_warps, MATRIX, const double* __restrict__ v, double* __restrict__ q) {
  const int i = THREAD / 32, lane = THREAD % 32, end = starts[i + 1];
  double total = 0;
  for (int k = starts[i] + lane; k < end; k += 32) total += values[k] * v[columns[k]];
  for (int by = 16; by > 0; by /= 2) total += SHUFFLE_DOWN(total, by);
  if (lane == 0) q[i] = total;
}
#endif
KERNEL(start, const double* __restrict__ b, double* x, double* r, double* p, double* rho) {
  double total = 0;
  EACH_REDUCING(i, + : total) {
    x[i] = 0;
    r[i] = p[i] = b[i];
    total += b[i] * b[i];
  }
  ADD_TOTAL(rho, total);
}
KERNEL(dot_product, const double* __restrict__ p, const double* __restrict__ q, double* result) {
  double total = 0;
  EACH_REDUCING(i, + : total) total += p[i] * q[i];
  ADD_TOTAL(result, total);
}
KERNEL(descend, const double* rho, const double* curvature, const double* __restrict__ p, const double* __restrict__ q,
       double* __restrict__ x, double* __restrict__ r, double* next_rho) {
  const double alpha = *rho / *curvature;
  double total = 0;
  EACH_REDUCING(i, + : total) {
    x[i] += alpha * p[i];
    r[i] -= alpha * q[i];
    total += r[i] * r[i];
  }
  ADD_TOTAL(next_rho, total);
}
KERNEL(turn, const double* rho, const double* next_rho, const double* __restrict__ r, double* __restrict__ p) {
  const double beta = *next_rho / *rho;
  EACH_SIMD(i) p[i] = r[i] + beta * p[i];
}
KERNEL(squared_distance, const double* __restrict__ b, const double* __restrict__ q, double* result) {
  double total = 0;
  EACH_REDUCING(i, + : total) total += (b[i] - q[i]) * (b[i] - q[i]);
  ADD_TOTAL(result, total);
}
)c";

std::function<void()> twin_solve(Twin& twin, const State& s, bool warps) {
  // Each sum has a place of its own, so that one memset serves the whole run.
  const Array<double> sums = empty<double>(2 * iterations + 2, s.b.device());
  const auto multiply = [&](const Array<double>& v) -> Twin::Launch {
    const Twin::Launch kernel =
        twin.kernel({warps ? "multiply_by_warps" : "multiply_by_rows"}, s.starts, s.columns, s.values, v, s.q);
    return [=](int n) { kernel(warps ? 32 * n : n); };
  };
  std::vector<Twin::Launch> launches{twin.kernel({"start", 256}, s.b, s.x, s.r, s.p, sums)};
  for (int k = 0; k < iterations; ++k) {
    const Array<double> rho = sums.at(0, 2 * k);
    const Array<double> curvature = sums.at(0, 2 * k + 1);
    const Array<double> next_rho = sums.at(0, 2 * k + 2);
    launches.push_back(multiply(s.p));
    launches.push_back(twin.kernel({"dot_product", 256}, s.p, s.q, curvature));
    launches.push_back(twin.kernel({"descend", 256}, rho, curvature, s.p, s.q, s.x, s.r, next_rho));
    launches.push_back(twin.kernel({"turn"}, rho, next_rho, s.r, s.p));
  }
  launches.push_back(multiply(s.x));
  launches.push_back(twin.kernel({"squared_distance", 256}, s.b, s.q, sums.at(0, -1)));
  return [s, sums, launches, clear = twin.zeroing(sums), read = twin.reading(sums.at(0, -1)), n = int(s.b.size())] {
    clear();
    for (const Twin::Launch& kernel : launches) kernel(n);
    *s.residual = sqrt(read());
  };
}

/// The host computes the residual of the solution, which must be small, and be the one that the run has reported.
std::vector<double> verify(const Problem& problem, const State& s) {
  const std::vector<double> x = s.x.to_vector();
  double squares = 0;
  double squares_of_b = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    double r = problem.b[i];
    for (auto k = size_t(problem.starts[i]); k < size_t(problem.starts[i + 1]); ++k)
      r -= problem.values[k] * x[size_t(problem.columns[k])];
    squares += r * r;
    squares_of_b += problem.b[i] * problem.b[i];
  }
  require_within("the relative residual", sqrt(squares / squares_of_b), 0, 1e-5);
  require_within("the norm of the residual", *s.residual, sqrt(squares), 1e-4 * sqrt(squares));
  return samples_of(x);
}

Match prepare(bool large, Multiply multiply, const Device& device, Baseline& baseline, bool quick) {
  if (!device.info().fp64) return {};
  const int n = large ? size_for(device, quick, 75000, 12000, 1000) : size_for(device, quick, 14000, 4000, 500);
  const auto problem = std::make_shared<const Problem>(make_problem(n, large ? 180 : 130));
  const State ours(*problem, device);
  Versions versions(device, {[=] { solve(ours, multiply); }, [=] { return verify(*problem, ours); }}, 1e-9);
  if (Twin* const twin = baseline.twin(twin_source, Math::exact)) {
    // The nested form meets the better of the two.
    for (const bool warps : {false, true}) {
      const bool is_gpu = device.info().backend != "cpu";
      if (is_gpu ? multiply == (warps ? multiply_by_rows : multiply_by_tiles) : warps) continue;
      const State theirs(*problem, device);
      versions.add_twin(baseline, *twin, {twin_solve(*twin, theirs, warps), [=] { return verify(*problem, theirs); }});
    }
  }
  return versions.match((iterations + 1) * (12.0 * double(problem->values.size()) + 108.0 * n));
}

}  // namespace cg
}  // namespace

void add_cg(std::vector<Workload>& all) {
  for (const bool large : {false, true}) {
    const std::string name = large ? "apps/cg/large" : "apps/cg/small";
    all.push_back({name, std::bind_front(cg::prepare, large, cg::multiply_by_rows)});
    all.push_back({name + "/tiles", std::bind_front(cg::prepare, large, cg::multiply_by_tiles)});
    all.push_back({name + "/nested", std::bind_front(cg::prepare, large, cg::multiply_nested)});
  }
}

}  // namespace isokern::bench::apps
