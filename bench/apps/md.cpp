// Molecular dynamics of Lennard-Jones atoms in a periodic box. A run sorts the atoms into bins, builds their neighbour
// lists, takes ten steps of velocity Verlet, and reads the energy before and after them.
#include <fmt/format.h>

#include <memory>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace md {

constexpr int steps = 10;
constexpr float dt = 0.005F;
constexpr float cutoff = 2.5F;
constexpr float reach = 2.8F;                       // of the lists; no pair closes the difference within a run
constexpr float potential_at_cutoff = -0.0163169F;  // subtracted, so that the energy is continuous
constexpr int bin_capacity = 64;
constexpr int list_capacity = 96;

using Vector = Vec<float, 3>;

/// The layout of the twin's float4. Beside a force, `w` is the atom's potential energy.
struct Record {
  Vector xyz;
  float w = 0;
};

struct Problem {
  int atoms;
  float box;
  int bins;  // along one side
  std::vector<Record> positions, velocities;
};

/// A shaken face-centred cubic crystal of `cells` cells a side, at the density of the liquid.
Problem make_problem(int cells) {
  constexpr float spacing = 0.84F;
  const float box = spacing * float(2 * cells);
  Problem problem{4 * cells * cells * cells, box, int(box / reach), {}, {}};
  Draws draws;
  for (int site = 0, side = 2 * cells; site < side * side * side; ++site) {
    const std::array at{site % side, site / side % side, site / side / side};
    if ((at[0] + at[1] + at[2]) % 2 != 0) continue;
    Record& x = problem.positions.emplace_back();
    Record& v = problem.velocities.emplace_back();
    for (size_t d = 0; d < 3; ++d) {
      x.xyz[d] = spacing * (float(at[d]) + 0.5F) + draws.between(-0.05F, 0.05F);
      v.xyz[d] = draws.between(-1.5F, 1.5F);
    }
  }
  return problem;
}

struct State {
  State(const Problem& problem, const Device& device)
      : atoms(problem.atoms),
        box(problem.box),
        bins(problem.bins),
        initial_x(array(problem.positions, device)),
        initial_v(array(problem.velocities, device)),
        x(zeros_like(initial_x)),
        v(zeros_like(x)),
        f(zeros_like(x)),
        bin_sizes(zeros<int>({bins, bins, bins}, device)),
        binned(zeros<int>({bins, bins, bins, bin_capacity}, device)),
        list_sizes(zeros<int>(atoms, device)),
        lists(device.info().backend == "cpu" ? zeros<int>({atoms, list_capacity}, device)
                                             : zeros<int>({list_capacity, atoms}, device).transpose()) {}

  int atoms;
  float box;
  int bins;
  Array<Record> initial_x, initial_v, x, v, f;
  Array<Vector> position = x.field(&Record::xyz), velocity = v.field(&Record::xyz), force = f.field(&Record::xyz);
  Array<float> potential = f.field(&Record::w);
  Array<int> bin_sizes, binned, list_sizes;
  Array<int> lists;  // an atom's list is contiguous on `cpu`; elsewhere the lists are interleaved
  std::shared_ptr<std::array<float, 2>> energies = std::make_shared<std::array<float, 2>>();
};

/// The vector to `a` from the nearest image of `b`.
Val<Vector> separation(const State& s, const Val<Vector>& a, const Val<Vector>& b) {
  return a - b - s.box * rint((a - b) * (1 / s.box));
}

void build_lists(const State& s) {
  const auto bin_of = [&](const Val<Vector>& x) { return cast<int>(x * (float(s.bins) / s.box)); };
  s.bin_sizes.fill(0);
  launch(s.atoms, [&](const Index& i) {
    const auto bin = bin_of(s.position[i]);
    s.binned(bin[2], bin[1], bin[0], atomic_add(s.bin_sizes(bin[2], bin[1], bin[0]), 1)) = cast<int>(i);
  });
  launch(s.atoms, [&](const Index& i) {
    const Val<Vector> own = s.position[i];
    Val<int> found = 0;
    for (auto dz : range(-1, 2)) {
      for (auto dy : range(-1, 2)) {
        for (auto dx : range(-1, 2)) {
          const auto bin = (bin_of(own) + Val<Vec<int64_t, 3>>{dx, dy, dz} + s.bins) % s.bins;
          for (auto k : range(s.bin_sizes(bin[2], bin[1], bin[0]))) {
            const Val<int> j = s.binned(bin[2], bin[1], bin[0], k);
            const auto apart = separation(s, own, s.position[j]);
            if_(j != i && dot(apart, apart) < reach * reach, [&] { s.lists(i, found++) = j; });
          }
        }
      }
    }
    s.list_sizes[i] = found;
  });
}

void find_forces(const State& s) {
  launch(s.atoms, [&](const Index& i) {
    const Val<Vector> own = s.position[i];
    Val<Vector> force;
    Val<float> potential = 0;
    for (auto k : range(s.list_sizes[i])) {
      const auto apart = separation(s, own, s.position[s.lists(i, k)]);
      const Val<float> r2 = dot(apart, apart);
      if_(r2 < cutoff * cutoff, [&] {
        const Val<float> inverse2 = 1.0F / r2, inverse6 = inverse2 * inverse2 * inverse2;
        force += 48.0F * inverse6 * (inverse6 - 0.5F) * inverse2 * apart;
        potential += 4.0F * inverse6 * (inverse6 - 1.0F) - potential_at_cutoff;
      });
    }
    s.force[i] = force;
    s.potential[i] = 0.5F * potential;
  });
}

void simulate(const State& s, Math math) {
  const UseMath use(math);
  const auto energy = [&] {
    const auto of_atom = [&](const Index& i) { return s.potential[i] + 0.5F * dot(s.velocity[i], s.velocity[i]); };
    return launch_reduce(s.atoms, of_atom, Sum{});
  };
  const auto kick = [&](bool then_drift) {
    launch(s.atoms, [&](const Index& i) {
      s.velocity[i] += 0.5F * dt * s.force[i];
      if (then_drift) s.position[i] += dt * s.velocity[i];
    });
  };
  s.x.assign(s.initial_x);
  s.v.assign(s.initial_v);
  build_lists(s);
  find_forces(s);
  const Array<float> before = energy();
  for (int k = 0; k < steps; ++k) {
    kick(true);
    find_forces(s);
    kick(false);
  }
  const Array<float> after = energy();
  *s.energies = {before.item(), after.item()};
}

// The constants are defined before this.
constexpr const char* twin_source = R"c(
#define LIST(i, k) lists[GPU ? (k) * n + (i) : (i) * LIST_CAPACITY + (k)]
FUNCTION float nearest(float apart) { return apart - BOX * rintf(apart * (1 / BOX)); }
FUNCTION int bin_of(float coordinate) { return (int)(coordinate * (BINS / BOX)); }
KERNEL(restart, const float4* __restrict__ initial_x, const float4* __restrict__ initial_v, float4* x, float4* v) {
  EACH(i) x[i] = initial_x[i], v[i] = initial_v[i];
}
KERNEL(fill_bins, const float4* __restrict__ x, int* bin_sizes, int* __restrict__ binned) {
  EACH(i) {
    const float4 own = x[i];
    const int bin = (bin_of(own.z) * BINS + bin_of(own.y)) * BINS + bin_of(own.x);
    binned[bin * BIN_CAPACITY + FETCH_ADD(bin_sizes + bin, 1)] = i;
  }
}
KERNEL(build_lists, const float4* __restrict__ x, const int* __restrict__ bin_sizes, const int* __restrict__ binned,
       int* __restrict__ list_sizes, int* __restrict__ lists) {
  EACH(i) {
    const float4 own = x[i];
    const int bz = bin_of(own.z) + BINS, by = bin_of(own.y) + BINS, bx = bin_of(own.x) + BINS;
    int found = 0;
    for (int dz = -1; dz < 2; ++dz)
      for (int dy = -1; dy < 2; ++dy)
        for (int dx = -1; dx < 2; ++dx) {
          const int bin = ((bz + dz) % BINS * BINS + (by + dy) % BINS) * BINS + (bx + dx) % BINS, size = bin_sizes[bin];
          for (int k = 0; k < size; ++k) {
            const int j = binned[bin * BIN_CAPACITY + k];
            const float4 other = x[j];
            const float ax = nearest(own.x - other.x), ay = nearest(own.y - other.y), az = nearest(own.z - other.z);
            if (j != i && ax * ax + ay * ay + az * az < REACH * REACH) LIST(i, found) = j, ++found;
          }
        }
    list_sizes[i] = found;
  }
}
KERNEL(find_forces, const float4* __restrict__ x, const int* __restrict__ list_sizes, const int* __restrict__ lists,
       float4* __restrict__ f) {
  EACH(i) {
    const float4 own = x[i];
    const int size = list_sizes[i];
    float fx = 0, fy = 0, fz = 0, potential = 0;
    OMP(simd reduction(+ : fx, fy, fz, potential))
    for (int k = 0; k < size; ++k) {
      const int j = LIST(i, k);
#if GPU
      const float4 other = x[j];
      const float ox = other.x, oy = other.y, oz = other.z;
#else  // gcc gathers floats, but not the members of structs
      const float* floats = (const float*)x;
      const float ox = floats[4 * j], oy = floats[4 * j + 1], oz = floats[4 * j + 2];
#endif
      const float ax = nearest(own.x - ox), ay = nearest(own.y - oy), az = nearest(own.z - oz);
      const float r2 = ax * ax + ay * ay + az * az;
      if (r2 < CUTOFF * CUTOFF) {
        const float inverse2 = 1.0f / r2, inverse6 = inverse2 * inverse2 * inverse2;
        const float push = 48.0f * inverse6 * (inverse6 - 0.5f) * inverse2;
        fx += push * ax, fy += push * ay, fz += push * az;
        potential += 4.0f * inverse6 * (inverse6 - 1.0f) - POTENTIAL_AT_CUTOFF;
      }
    }
    const float4 result = {fx, fy, fz, 0.5f * potential};
    f[i] = result;
  }
}
KERNEL(kick, const float4* __restrict__ f, float4* __restrict__ v, float4* __restrict__ x, int then_drift) {
  EACH(i) {
    const float4 force = f[i];
    float4 u = v[i];
    u.x += 0.5f * DT * force.x, u.y += 0.5f * DT * force.y, u.z += 0.5f * DT * force.z;
    v[i] = u;
    if (then_drift) {
      float4 at = x[i];
      at.x += DT * u.x, at.y += DT * u.y, at.z += DT * u.z;
      x[i] = at;
    }
  }
}
KERNEL(add_energy, const float4* __restrict__ f, const float4* __restrict__ v, float* energy) {
  float total = 0;
  EACH_REDUCING(i, + : total) total += f[i].w + 0.5f * (v[i].x * v[i].x + v[i].y * v[i].y + v[i].z * v[i].z);
  ADD_TOTAL(energy, total);
}
)c";

std::string twin_constants(const Problem& problem) {
  return fmt::format(
      "#define BOX {:.8e}f\n#define BINS {}\n#define DT {}f\n#define CUTOFF {}f\n#define REACH {}f\n"
      "#define POTENTIAL_AT_CUTOFF ({}f)\n#define BIN_CAPACITY {}\n#define LIST_CAPACITY {}\n",
      problem.box, problem.bins, dt, cutoff, reach, potential_at_cutoff, bin_capacity, list_capacity);
}

std::function<void()> twin_simulate(Twin& twin, const State& s) {
  const Array<float> energies = empty<float>(2, s.x.device());
  const Twin::Launch forces = twin.kernel({"find_forces"}, s.x, s.list_sizes, s.lists, s.f);
  std::vector<Twin::Launch> launches{twin.kernel({"restart"}, s.initial_x, s.initial_v, s.x, s.v),
                                     twin.kernel({"fill_bins"}, s.x, s.bin_sizes, s.binned),
                                     twin.kernel({"build_lists"}, s.x, s.bin_sizes, s.binned, s.list_sizes, s.lists),
                                     forces, twin.kernel({"add_energy", 256}, s.f, s.v, energies)};
  for (int k = 0; k < steps; ++k)
    launches.insert(launches.end(),
                    {twin.kernel({"kick"}, s.f, s.v, s.x, 1), forces, twin.kernel({"kick"}, s.f, s.v, s.x, 0)});
  launches.push_back(twin.kernel({"add_energy", 256}, s.f, s.v, energies.at(0, 1)));
  return [s, energies, launches, clear_bins = twin.zeroing(s.bin_sizes), clear_energies = twin.zeroing(energies),
          before = twin.reading(energies), after = twin.reading(energies.at(0, 1))] {
    clear_bins();
    clear_energies();
    for (const Twin::Launch& kernel : launches) kernel(s.atoms);
    *s.energies = {before(), after()};
  };
}

/// The host computes the final force on atom `i` and its potential energy, from all other atoms and with no list.
void verify_atom(const std::vector<Vector>& x, const Record& f, size_t i, double box) {
  Vec<double, 3> force;
  double potential = 0;
  double margin = 0.02;
  for (size_t j = 0; j < x.size(); ++j) {
    Vec<double, 3> apart;
    for (size_t d = 0; d < 3; ++d) apart[d] = std::remainder(double{x[i][d]} - x[j][d], box);
    const double r2 = dot(apart, apart);
    if (abs(r2 - cutoff * cutoff) < 1e-3) margin += 0.04;  // the force jumps there, and rounding decides the side
    if (j == i || r2 >= cutoff * cutoff) continue;
    force += (48 * std::pow(r2, -7) - 24 * std::pow(r2, -4)) * apart;
    potential += (4 * (std::pow(r2, -6) - std::pow(r2, -3)) - potential_at_cutoff) / 2;
  }
  for (size_t d = 0; d < 3; ++d) require_within("a force", f.xyz[d], force[d], margin);
  require_within("the potential energy of an atom", f.w, potential, 1e-3);
}

/// The forces must be right, the energy must be conserved, and the atoms must have moved as their velocities say.
std::vector<double> verify(const Problem& problem, const State& s) {
  const std::vector<Vector> x = s.position.to_vector();
  const std::vector<Vector> v = s.velocity.to_vector();
  const std::vector<Record> f = s.f.to_vector();
  for (const size_t i : sample_positions(x.size(), 30)) verify_atom(x, f[i], i, s.box);
  double energy = 0;
  double moved = 0;
  double by_trapezoid = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    energy += f[i].w + 0.5 * dot(v[i], v[i]);
    moved += norm(x[i] - problem.positions[i].xyz);
    by_trapezoid += steps * dt * norm(v[i] + problem.velocities[i].xyz) / 2;
  }
  const auto [before, after] = *s.energies;
  require_within("the energy per atom", double{after} / s.atoms, energy / s.atoms, 1e-3);
  require_within("the energy per atom at the start", double{before} / s.atoms, energy / s.atoms, 5e-3);
  require_within("the distance moved", moved, by_trapezoid, 0.2 * by_trapezoid);
  return samples_of(s.velocity.components().to_vector());
}

Match prepare(Math math, const Device& device, Baseline& baseline, bool quick) {
  const auto problem = std::make_shared<const Problem>(make_problem(size_for(device, quick, 48, 12, 6)));
  const State ours(*problem, device);
  Versions versions(device, {[=] { simulate(ours, math); }, [=] { return verify(*problem, ours); }}, 3e-3);
  if (Twin* const twin = baseline.twin(twin_constants(*problem) + twin_source, math)) {
    const State theirs(*problem, device);
    versions.add_twin(baseline, *twin, {twin_simulate(*twin, theirs), [=] { return verify(*problem, theirs); }});
  }
  // An atom has about 78 neighbours, each of which takes about 30 operations.
  const double atom_steps = (steps + 1.0) * problem->atoms;
  return versions.match((4 * 78 + 160) * atom_steps, 30 * 78 * atom_steps);
}

}  // namespace md
}  // namespace

void add_md(std::vector<Workload>& all) { add_exact_and_fast(all, "apps/md", md::prepare); }

}  // namespace isokern::bench::apps
