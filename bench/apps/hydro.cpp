// Finite-volume hydrodynamics: a blast wave by the Euler equations in a periodic square, with HLL fluxes. A step fills
// the ghost cells, finds the fastest wave, which sets the time step, and updates the cells. A run is four steps.
#include <fmt/format.h>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace hydro {

constexpr int steps = 4;
constexpr float adiabatic_index = 1.4F;
constexpr float courant = 0.4F;

/// The density, the momenta along x and y, and the energy: of a kernel's floats, or of the host's doubles.
template <class Real>
using Cell = std::conditional_t<std::is_same_v<Real, double>, Vec<double, 4>, Val<Vec<float, 4>>>;

struct State {
  State(int side, const Device& device)
      : initial(noise({4, side + 2, side + 2}, 1, device)), odd(zeros_like(initial)), even(zeros_like(initial)) {
    launch({side + 2, side + 2}, [&](const Index& i) {
      const Int y = i[0] - side / 2, x = i[1] - side / 2;
      const Cell<Val<float>> mean{1.0F, 0.0F, 0.0F, select(16 * (x * x + y * y) < side * side, 25.0F, 2.5F)};
      for (size_t k = 0; k < 4; ++k) initial(k, i[0], i[1]) = mean[k] + 0.1F * initial(k, i[0], i[1]);
    });
  }

  /// The cells after `step` steps, with a layer of ghost cells around them.
  [[nodiscard]] const Array<float>& after(int step) const {
    if (step == 0) return initial;
    return step % 2 == 1 ? odd : even;
  }

  Array<float> initial, odd, even;
};

template <class Real>
struct Gas {
  explicit Gas(const Cell<Real>& cell) : u(cell) {
    const Real volume = 1.0F / u[0];
    velocity = {u[1] * volume, u[2] * volume};
    pressure = (adiabatic_index - 1) * (u[3] - 0.5F * (u[1] * velocity[0] + u[2] * velocity[1]));
    sound = sqrt(adiabatic_index * pressure * volume);
  }

  [[nodiscard]] Real fastest_wave() const { return max(abs(velocity[0]), abs(velocity[1])) + sound; }

  [[nodiscard]] Cell<Real> flux(size_t axis) const {
    const Real& v = velocity[axis];
    Cell<Real> f{u[0] * v, u[1] * v, u[2] * v, (u[3] + pressure) * v};
    f[1 + axis] += pressure;
    return f;
  }

  Cell<Real> u;
  std::array<Real, 2> velocity;
  Real pressure, sound;
};

template <class Real>
Cell<Real> hll(const Gas<Real>& left, const Gas<Real>& right, size_t axis) {
  const Real low = min(min(left.velocity[axis] - left.sound, right.velocity[axis] - right.sound), 0.0F);
  const Real high = max(max(left.velocity[axis] + left.sound, right.velocity[axis] + right.sound), 0.0F);
  return (high * left.flux(axis) - low * right.flux(axis) + low * high * (right.u - left.u)) * (1.0F / (high - low));
}

/// A cell after one step. `gas(dy, dx)` gives it or a neighbour, and the cells have a side of 1.
template <class Real, class Neighbour>
Cell<Real> advanced(const Neighbour& gas, const Real& dt) {
  const Gas<Real> centre = gas(0, 0);
  const Cell<Real> west = hll(gas(0, -1), centre, 0), east = hll(centre, gas(0, 1), 0);
  return centre.u - dt * (east - west + hll(centre, gas(1, 0), 1) - hll(gas(-1, 0), centre, 1));
}

void step(const Array<float>& from, const Array<float>& to, Math math) {
  const UseMath use(math);
  const int64_t side = from.shape()[-1] - 2;
  launch({4, side}, [&](const Index& i) {
    const Int k = i[0], j = i[1] + 1;
    from(k, 0, j) = from(k, side, j);
    from(k, side + 1, j) = from(k, 1, j);
    from(k, j, 0) = from(k, j, side);
    from(k, j, side + 1) = from(k, j, 1);
  });
  const auto gas_at = [&](const Index& i, int dy, int dx) {
    const Int y = i[0] + 1 + dy, x = i[1] + 1 + dx;
    return Gas<Val<float>>({from(0, y, x), from(1, y, x), from(2, y, x), from(3, y, x)});
  };
  const auto fastest = launch_reduce(
      {side, side}, [&](const Index& i) { return gas_at(i, 0, 0).fastest_wave(); }, Max{});
  launch({side, side}, [&](const Index& i) {
    const auto u = advanced([&](int dy, int dx) { return gas_at(i, dy, dx); }, courant / fastest());
    for (int k = 0; k < 4; ++k) to(k, i[0] + 1, i[1] + 1) = u[k];
  });
}

// SIDE, GAMMA and COURANT are defined before this.
constexpr const char* twin_source = R"c(
#define PITCH (SIDE + 2)
#define PLANE (PITCH * PITCH)
typedef struct { float density, mx, my, energy, vx, vy, pressure, sound; } Gas;
typedef struct { float density, mx, my, energy; } Flux;
FUNCTION Gas gas_at(const float* u, int cell) {
  Gas g;
  g.density = u[cell], g.mx = u[PLANE + cell], g.my = u[2 * PLANE + cell], g.energy = u[3 * PLANE + cell];
  const float volume = 1.0f / g.density;
  g.vx = g.mx * volume, g.vy = g.my * volume;
  g.pressure = (GAMMA - 1) * (g.energy - 0.5f * (g.mx * g.vx + g.my * g.vy));
  g.sound = sqrtf(GAMMA * g.pressure * volume);
  return g;
}
FUNCTION Flux hll(Gas l, Gas r, int along_y) {
  const float vl = along_y ? l.vy : l.vx, vr = along_y ? r.vy : r.vx;
  const float low = MIN(MIN(vl - l.sound, vr - r.sound), 0.0f), high = MAX(MAX(vl + l.sound, vr + r.sound), 0.0f);
  const float scale = 1.0f / (high - low);
#define BLEND(member, left, right) (high * (left) - low * (right) + low * high * (r.member - l.member)) * scale
  Flux f;
  f.density = BLEND(density, l.density * vl, r.density * vr);
  f.mx = along_y ? BLEND(mx, l.mx * vl, r.mx * vr) : BLEND(mx, l.mx * vl + l.pressure, r.mx * vr + r.pressure);
  f.my = along_y ? BLEND(my, l.my * vl + l.pressure, r.my * vr + r.pressure) : BLEND(my, l.my * vl, r.my * vr);
  f.energy = BLEND(energy, (l.energy + l.pressure) * vl, (r.energy + r.pressure) * vr);
  return f;
}
FUNCTION float fastest_wave(const float* u, int cell) {
  const Gas g = gas_at(u, cell);
  return MAX(fabsf(g.vx), fabsf(g.vy)) + g.sound;
}
FUNCTION void advance_cell(const float* from, float* to, int cell, float dt) {
  const Gas c = gas_at(from, cell);
  const Flux west = hll(gas_at(from, cell - 1), c, 0), east = hll(c, gas_at(from, cell + 1), 0);
  const Flux south = hll(gas_at(from, cell - PITCH), c, 1), north = hll(c, gas_at(from, cell + PITCH), 1);
#define ADVANCED(member) c.member - dt * (east.member - west.member + north.member - south.member)
  to[cell] = ADVANCED(density);
  to[PLANE + cell] = ADVANCED(mx);
  to[2 * PLANE + cell] = ADVANCED(my);
  to[3 * PLANE + cell] = ADVANCED(energy);
}
KERNEL(fill_ghosts, float* all) {
  EACH(i) {
    float* u = all + i / SIDE * PLANE;
    const int j = i % SIDE + 1;
    u[j] = u[SIDE * PITCH + j];
    u[(SIDE + 1) * PITCH + j] = u[PITCH + j];
    u[j * PITCH] = u[j * PITCH + SIDE];
    u[j * PITCH + SIDE + 1] = u[j * PITCH + 1];
  }
}
KERNEL(find_fastest, const float* __restrict__ u, float* result) {
  float fastest = 0;
#if GPU
  EACH_REDUCING(i, max : fastest) fastest = MAX(fastest, fastest_wave(u, (i / SIDE + 1) * PITCH + i % SIDE + 1));
#else
  OMP(parallel for num_threads(THREADS) reduction(max : fastest))
  for (int y = 1; y <= SIDE; ++y) {
    OMP(simd reduction(max : fastest))
    for (int x = 1; x <= SIDE; ++x) fastest = MAX(fastest, fastest_wave(u, y * PITCH + x));
  }
#endif
  RAISE_TO_MAX(result, fastest);
}
KERNEL(advance, const float* __restrict__ from, const float* __restrict__ fastest, float* __restrict__ to) {
  const float dt = COURANT / *fastest;
  EACH_CELL(y, x, SIDE) advance_cell(from, to, (y + 1) * PITCH + x + 1, dt);
}
)c";

std::function<void()> twin_run(Twin& twin, const State& s, int side) {
  const Array<float> fastest = empty<float>(steps, s.initial.device());
  std::vector<std::pair<Twin::Launch, int>> launches;
  for (int k = 0; k < steps; ++k) {
    launches.emplace_back(twin.kernel({"fill_ghosts"}, s.after(k)), 4 * side);
    launches.emplace_back(twin.kernel({"find_fastest", 256, 4096}, s.after(k), fastest.at(0, k)), side * side);
    launches.emplace_back(twin.kernel({"advance"}, s.after(k), fastest.at(0, k), s.after(k + 1)), side * side);
  }
  return [fastest, launches, clear = twin.zeroing(fastest)] {
    clear();
    for (const auto& [kernel, count] : launches) kernel(count);
  };
}

/// All four quantities must be conserved, and the host repeats the last step at some cells, in double.
std::vector<double> verify(const State& s) {
  const std::vector<float> initial = s.initial.to_vector();
  const std::vector<float> before = s.after(steps - 1).to_vector();
  const std::vector<float> after = s.after(steps).to_vector();
  const auto side = static_cast<int>(s.initial.shape()[-1] - 2);
  const auto cell = [side](const std::vector<float>& u, int y, int x) {
    const size_t plane = u.size() / 4;
    const size_t at = size_t(y + 1) * size_t(side + 2) + size_t(x + 1);
    return Cell<double>{u[at], u[plane + at], u[2 * plane + at], u[3 * plane + at]};
  };
  Cell<double> gained{};
  double fastest = 0;
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      gained += cell(after, y, x) - cell(initial, y, x);
      fastest = max(fastest, Gas<double>(cell(before, y, x)).fastest_wave());
    }
  }
  for (const double gain : gained) require_within("the mean gain of a conserved quantity", gain / side / side, 0, 1e-6);

  std::vector<double> compared;
  for (const size_t position : sample_positions(size_t(side) * size_t(side), 5000)) {
    const int y = int(position) / side, x = int(position) % side;
    const auto gas = [&](int dy, int dx) {
      return Gas<double>(cell(before, (y + dy + side) % side, (x + dx + side) % side));
    };
    const Cell<double> got = cell(after, y, x), expected = advanced(gas, courant / fastest);
    for (size_t k = 0; k < 4; ++k) require_within("a cell", got[k], expected[k], 2e-5 * (1 + abs(expected[k])));
    compared.insert(compared.end(), got.begin(), got.end());
  }
  return compared;
}

Match prepare(Math math, const Device& device, Baseline& baseline, bool quick) {
  const int side = size_for(device, quick, 3072, 640, 48);
  const State ours(side, device);
  const auto run = [=] {
    for (int k = 0; k < steps; ++k) step(ours.after(k), ours.after(k + 1), math);
  };
  Versions versions(device, {run, [=] { return verify(ours); }}, 1e-4);
  const std::string constants =
      fmt::format("#define SIDE {}\n#define GAMMA {}f\n#define COURANT {}f\n", side, adiabatic_index, courant);
  if (Twin* const twin = baseline.twin(constants + twin_source, math)) {
    const State theirs(side, device);
    versions.add_twin(baseline, *twin, {twin_run(*twin, theirs, side), [=] { return verify(theirs); }});
  }
  return versions.match(48.0 * steps * side * side);
}

}  // namespace hydro
}  // namespace

void add_hydro(std::vector<Workload>& all) { add_exact_and_fast(all, "apps/hydro", hydro::prepare); }

}  // namespace isokern::bench::apps
