// Lattice Boltzmann flow in a cube with a sliding lid: D3Q19 with BGK collisions, and bounce-back at the walls. A step
// is one launch, in which each cell pulls its populations from its neighbours. A run is four steps.
#include <fmt/format.h>

#include <numeric>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace lbm {

constexpr int steps = 4;
constexpr size_t directions = 19;
constexpr float relaxation = 1.6F;
constexpr float lid_speed = 0.05F;  // along x, at the top of z

/// The velocities as z, y and x. Those of directions q and 18 - q are opposite.
constexpr std::array<std::array<int, 3>, directions> velocities{{{-1, -1, 0},
                                                                 {-1, 0, -1},
                                                                 {-1, 0, 0},
                                                                 {-1, 0, 1},
                                                                 {-1, 1, 0},
                                                                 {0, -1, -1},
                                                                 {0, -1, 0},
                                                                 {0, -1, 1},
                                                                 {0, 0, -1},
                                                                 {0, 0, 0},
                                                                 {0, 0, 1},
                                                                 {0, 1, -1},
                                                                 {0, 1, 0},
                                                                 {0, 1, 1},
                                                                 {1, -1, 0},
                                                                 {1, 0, -1},
                                                                 {1, 0, 0},
                                                                 {1, 0, 1},
                                                                 {1, 1, 0}}};

float weight(size_t q) {
  const auto still = std::ranges::count(velocities[q], 0);
  return 1 / std::array{36.0F, 18.0F, 3.0F}[size_t(still - 1)];
}

/// What the lid adds to the population that it bounces into direction `q`.
float lid_push(size_t q) { return velocities[q][0] < 0 ? 6 * weight(q) * float(velocities[q][2]) * lid_speed : 0; }

struct State {
  State(int side, const Device& device)
      : initial(noise({directions, side, side, side}, 1, device)), odd(zeros_like(initial)), even(zeros_like(initial)) {
    for (size_t q = 0; q < directions; ++q) {
      const Array<float> populations = initial.at(0, int64_t(q));
      populations.assign(weight(q) * (1 + 0.02F * populations));
    }
  }

  /// The populations after `step` steps.
  [[nodiscard]] const Array<float>& after(int step) const {
    if (step == 0) return initial;
    return step % 2 == 1 ? odd : even;
  }

  Array<float> initial, odd, even;
};

template <class Real>
void collide(std::array<Real, directions>& f) {
  const auto add_signed = [](Real& total, int sign, const Real& term) {
    if (sign > 0) total += term;
    if (sign < 0) total -= term;
  };
  Real density = 0;
  std::array<Real, 3> u{};
  for (size_t q = 0; q < directions; ++q) {
    density += f[q];
    for (size_t d = 0; d < 3; ++d) add_signed(u[d], velocities[q][d], f[q]);
  }
  const Real volume = 1.0F / density;
  for (Real& component : u) component *= volume;
  const Real at_rest = 1.0F - 1.5F * (u[0] * u[0] + u[1] * u[1] + u[2] * u[2]);
  for (size_t q = 0; q < directions; ++q) {
    Real along = 0;
    for (size_t d = 0; d < 3; ++d) add_signed(along, velocities[q][d], u[d]);
    f[q] += relaxation * (weight(q) * density * (at_rest + along * (3.0F + 4.5F * along)) - f[q]);
  }
}

void step(const Array<float>& from, const Array<float>& to, Math math) {
  const int64_t side = from.shape()[-1];
  launch({side, side, side},
         [&](const Index& i) {
           std::array<Val<float>, directions> f;
           for (size_t q = 0; q < directions; ++q) {
             const std::array<int, 3>& c = velocities[q];
             Val<bool> from_wall = false;
             for (int d = 0; d < 3; ++d) {
               if (c[size_t(d)] != 0) from_wall = from_wall || i[d] == (c[size_t(d)] > 0 ? 0 : side - 1);
             }
             f[q] = select(from_wall, from(directions - 1 - q, i[0], i[1], i[2]),
                           from(q, i[0] - c[0], i[1] - c[1], i[2] - c[2]));
             if (lid_push(q) != 0) f[q] += select(i[0] == side - 1, lid_push(q), 0.0F);
           }
           collide(f);
           for (size_t q = 0; q < directions; ++q) to(q, i[0], i[1], i[2]) = f[q];
         },
         {.math = math});
}

// SIDE, RELAXATION and LID_SPEED are defined before this. The directions are unrolled by a macro, as is usual in C.
constexpr const char* twin_source = R"c(
#define CELLS (SIDE * SIDE * SIDE)
#define DIRECTIONS(X) \
  X(0, -1, -1, 0) X(1, -1, 0, -1) X(2, -1, 0, 0) X(3, -1, 0, 1) X(4, -1, 1, 0) X(5, 0, -1, -1) X(6, 0, -1, 0) \
  X(7, 0, -1, 1) X(8, 0, 0, -1) X(9, 0, 0, 0) X(10, 0, 0, 1) X(11, 0, 1, -1) X(12, 0, 1, 0) X(13, 0, 1, 1) \
  X(14, 1, -1, 0) X(15, 1, 0, -1) X(16, 1, 0, 0) X(17, 1, 0, 1) X(18, 1, 1, 0)
#define WEIGHT(cz, cy, cx) (cz * cz + cy * cy + cx * cx == 2 ? 1.0f / 36 : cz || cy || cx ? 1.0f / 18 : 1.0f / 3)
#define AT_WALL(c, at) ((c != 0) & (at == (c > 0 ? 0 : SIDE - 1)))
#define SIGNED(c, v) (c > 0 ? v : c < 0 ? -v : -0.0f)
#define NEIGHBOUR(q, cz, cy, cx) from[q * CELLS + cell - ((cz * SIDE + cy) * SIDE + cx)]
#if GPU
#define STREAM(q, cz, cy, cx, wall) \
  const float streamed##q = wall ? from[(18 - q) * CELLS + cell] : NEIGHBOUR(q, cz, cy, cx);
#else  // Both are within the array. gcc vectorises a blend of them but not a choice, which runs four times slower.
#define STREAM(q, cz, cy, cx, wall) \
  const float bounced##q = from[(18 - q) * CELLS + cell], pulled##q = NEIGHBOUR(q, cz, cy, cx); \
  const float streamed##q = (float)wall * bounced##q + (1 - (float)wall) * pulled##q;
#endif
#define PULL(q, cz, cy, cx) \
  STREAM(q, cz, cy, cx, (AT_WALL(cz, z) | AT_WALL(cy, y) | AT_WALL(cx, x))) \
  const float f##q = cz < 0 && cx != 0 ? streamed##q + 6 * WEIGHT(cz, cy, cx) * cx * lid : streamed##q; \
  density += f##q, uz += SIGNED(cz, f##q), uy += SIGNED(cy, f##q), ux += SIGNED(cx, f##q);
#define RELAX(q, cz, cy, cx) { \
  const float along = SIGNED(cz, uz) + SIGNED(cy, uy) + SIGNED(cx, ux); \
  const float equilibrium = WEIGHT(cz, cy, cx) * density * (at_rest + along * (3.0f + 4.5f * along)); \
  to[q * CELLS + cell] = f##q + RELAXATION * (equilibrium - f##q); }
KERNEL(stream_and_collide, const float* __restrict__ from, float* __restrict__ to) {
  EACH_CELL(row, x, SIDE) {
    const int z = row / SIDE, y = row % SIDE, cell = row * SIDE + x;
    const float lid = z == SIDE - 1 ? LID_SPEED : 0.0f;
    float density = 0, uz = 0, uy = 0, ux = 0;
    DIRECTIONS(PULL)
    const float volume = 1.0f / density;
    uz *= volume, uy *= volume, ux *= volume;
    const float at_rest = 1.0f - 1.5f * (uz * uz + uy * uy + ux * ux);
    DIRECTIONS(RELAX)
  }
}
)c";

/// The mass must be conserved, and the host repeats the last step at some cells, in double.
std::vector<double> verify(const State& s) {
  const auto mass = [](const std::vector<float>& f) { return std::accumulate(f.begin(), f.end(), 0.0); };
  const double initial_mass = mass(s.initial.to_vector());
  const std::vector<float> before = s.after(steps - 1).to_vector();
  const std::vector<float> after = s.after(steps).to_vector();
  require_within("the mass", mass(after), initial_mass, 1e-5 * initial_mass);

  const int64_t side = s.initial.shape()[-1];
  const size_t cells = after.size() / directions;
  for (const size_t cell : sample_positions(cells, 5000)) {
    const std::array at{int64_t(cell) / side / side, int64_t(cell) / side % side, int64_t(cell) % side};
    std::array<double, directions> f{};
    for (size_t q = 0; q < directions; ++q) {
      bool inside = true;
      int64_t source = 0;
      for (size_t d = 0; d < 3; ++d) {
        const int64_t coordinate = at[d] - velocities[q][d];
        inside = inside && coordinate >= 0 && coordinate < side;
        source = source * side + coordinate;
      }
      f[q] = before[inside ? q * cells + size_t(source) : (directions - 1 - q) * cells + cell];
      if (at[0] == side - 1) f[q] += lid_push(q);
    }
    collide(f);
    for (size_t q = 0; q < directions; ++q) require_within("a population", after[q * cells + cell], f[q], 2e-6);
  }
  return samples_of(after);
}

Match prepare(Math math, const Device& device, Baseline& baseline, bool quick) {
  const int side = size_for(device, quick, 160, 44, 12);
  const int cells = side * side * side;
  const State ours(side, device);
  const auto run = [=] {
    for (int k = 0; k < steps; ++k) step(ours.after(k), ours.after(k + 1), math);
  };
  Versions versions(device, {run, [=] { return verify(ours); }}, 1e-5);
  const std::string constants =
      fmt::format("#define SIDE {}\n#define RELAXATION {}f\n#define LID_SPEED {}f\n", side, relaxation, lid_speed);
  if (Twin* const twin = baseline.twin(constants + twin_source, math)) {
    const State s(side, device);
    std::array<Twin::Launch, steps> launches;
    for (int k = 0; k < steps; ++k)
      launches[size_t(k)] = twin->kernel({"stream_and_collide"}, s.after(k), s.after(k + 1));
    const auto run_twin = [=] {
      for (const Twin::Launch& kernel : launches) kernel(cells);
    };
    versions.add_twin(baseline, *twin, {run_twin, [=] { return verify(s); }});
  }
  return versions.match(8.0 * directions * steps * cells);
}

}  // namespace lbm
}  // namespace

void add_lbm(std::vector<Workload>& all) { add_exact_and_fast(all, "apps/lbm", lbm::prepare); }

}  // namespace isokern::bench::apps
