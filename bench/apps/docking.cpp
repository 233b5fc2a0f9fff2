// Molecular docking: the energy of each of many poses of a small ligand against a protein, over all pairs of atoms.
#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace docking {

struct Atom {
  float x, y, z;
  int element;
};

struct Element {
  float radius, charge;
  float greasiness;  // negative for a polar atom
  int bonding;       // 1 for a donor of hydrogen bonds, -1 for an acceptor, or 0
};

struct Problem {
  std::vector<Atom> protein;
  std::vector<Atom> ligand;
  std::vector<Element> elements;
  std::vector<float> poses;  // six rows: three angles, and a shift along each axis
};

Problem make_problem(int poses, int protein_atoms) {
  constexpr int elements = 30;
  Draws draws;
  Problem problem;
  const auto atom = [&](float reach) {
    return Atom{draws.between(-reach, reach), draws.between(-reach, reach), draws.between(-reach, reach),
                draws.below(elements)};
  };
  const float half_side = 1.3F * std::cbrt(static_cast<float>(protein_atoms));
  for (int k = 0; k < protein_atoms; ++k) problem.protein.push_back(atom(half_side));
  for (int k = 0; k < 26; ++k) problem.ligand.push_back(atom(4));
  for (int k = 0; k < elements; ++k)
    problem.elements.push_back(
        {draws.between(1.2F, 2), draws.between(-0.5F, 0.5F), draws.between(-1, 1), draws.below(3) - 1});
  for (int k = 0; k < 6 * poses; ++k) problem.poses.push_back(draws.between(-3, 3));
  return problem;
}

struct State {
  State(const Problem& problem, const Device& device)
      : protein(array(problem.protein, device)),
        ligand(array(problem.ligand, device)),
        elements(array(problem.elements, device)),
        poses(array(problem.poses, {6, problem.poses.size() / 6}, device)),
        energies(zeros<float>(problem.poses.size() / 6, device)) {}

  Array<Atom> protein, ligand;
  Array<Element> elements;
  Array<float> poses, energies;
};

/// An atom with the properties of its element.
template <class Real, class Integer>
struct Site {
  Real x, y, z, radius, charge, greasiness;
  Integer bonding;
};

/// The rows of the 3 by 4 matrix that moves the ligand to a pose. `pose(k)` is the pose's value in row k.
template <class Real, class Pose>
std::array<Real, 12> placement(const Pose& pose) {
  const Real sa = sin(pose(0)), ca = cos(pose(0));
  const Real sb = sin(pose(1)), cb = cos(pose(1));
  const Real sc = sin(pose(2)), cc = cos(pose(2));
  return {ca * cb,
          ca * sb * sc - sa * cc,
          ca * sb * cc + sa * sc,
          pose(3),
          sa * cb,
          sa * sb * sc + ca * cc,
          sa * sb * cc - ca * sc,
          pose(4),
          -sb,
          cb * sc,
          cb * cc,
          pose(5)};
}

template <class Real, class Integer>
Site<Real, Integer> placed(const Site<Real, Integer>& a, const std::array<Real, 12>& m) {
  const auto along = [&](size_t k) { return m[k] * a.x + m[k + 1] * a.y + m[k + 2] * a.z + m[k + 3]; };
  return {along(0), along(4), along(8), a.radius, a.charge, a.greasiness, a.bonding};
}

/// The sum of a penalty for overlap, and of electrostatic and hydrophobic terms that fade linearly with the gap.
template <class Real, class Integer>
Real pair_energy(const Site<Real, Integer>& a, const Site<Real, Integer>& b) {
  const Real dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z;
  const Real contact = a.radius + b.radius;
  const Real gap = sqrt(dx * dx + dy * dy + dz * dz) - contact;
  const auto bonded = a.bonding * b.bonding < 0;
  const auto fading = [&](const Real& rate) { return min(max(1.0F - gap * rate, 0.0F), 1.0F); };
  const Real charges = select(bonded, -abs(a.charge * b.charge), a.charge * b.charge);
  const Real grease_rate = select(a.greasiness > 0.0F && b.greasiness > 0.0F, 0.2F, 1.0F);
  return select(gap < 0.0F, -gap * (30.0F / contact), 0.0F) + 40.0F * charges * fading(select(bonded, 0.25F, 0.5F)) -
         (a.greasiness + b.greasiness) * fading(grease_rate);
}

void score(const State& s, Math math) {
  using Real = Val<float>;
  const auto site = [&](const Array<Atom>& atoms, const Int& k) {
    const Val<int> e = atoms.field(&Atom::element)[k];
    return Site<Real, Val<int>>{atoms.field(&Atom::x)[k],
                                atoms.field(&Atom::y)[k],
                                atoms.field(&Atom::z)[k],
                                s.elements.field(&Element::radius)[e],
                                s.elements.field(&Element::charge)[e],
                                s.elements.field(&Element::greasiness)[e],
                                s.elements.field(&Element::bonding)[e]};
  };
  launch(s.energies.shape(),
         [&](const Index& i) {
           const auto matrix = placement<Real>([&](int k) -> Real { return s.poses(k, i); });
           Real energy = 0;
           for (auto l : range(s.ligand.size())) {
             const auto moved = placed(site(s.ligand, l), matrix);
             for (auto p : range(s.protein.size())) energy += pair_energy(moved, site(s.protein, p));
           }
           s.energies[i] = energy;
         },
         {.math = math});
}

// On a CPU the innermost loop is over a batch of poses, which is how docking codes get it vectorised.
constexpr const char* twin_source = R"c(
typedef struct { float x, y, z; int element; } Atom;
typedef struct { float radius, charge, greasiness; int bonding; } Element;
FUNCTION float fading(float gap, float rate) { return MIN(MAX(1.0f - gap * rate, 0.0f), 1.0f); }
KERNEL(score, const Atom* __restrict__ protein, int protein_atoms, const Atom* __restrict__ ligand, int ligand_atoms,
       const Element* __restrict__ elements, const float* __restrict__ poses, float* __restrict__ energies) {
  EACH_BATCH(i) {
    float m[12][LANES], x[LANES], y[LANES], z[LANES], energy[LANES];
    EACH_LANE(k) {
      const float* pose = poses + i + k;
      const float sa = sinf(pose[0]), ca = cosf(pose[0]), sb = sinf(pose[n]), cb = cosf(pose[n]);
      const float sc = sinf(pose[2 * n]), cc = cosf(pose[2 * n]);
      m[0][k] = ca * cb, m[1][k] = ca * sb * sc - sa * cc, m[2][k] = ca * sb * cc + sa * sc, m[3][k] = pose[3 * n];
      m[4][k] = sa * cb, m[5][k] = sa * sb * sc + ca * cc, m[6][k] = sa * sb * cc - ca * sc, m[7][k] = pose[4 * n];
      m[8][k] = -sb, m[9][k] = cb * sc, m[10][k] = cb * cc, m[11][k] = pose[5 * n];
      energy[k] = 0;
    }
    for (int l = 0; l < ligand_atoms; ++l) {
      const Atom at = ligand[l];
      const Element a = elements[at.element];
      EACH_LANE(k) {
        x[k] = m[0][k] * at.x + m[1][k] * at.y + m[2][k] * at.z + m[3][k];
        y[k] = m[4][k] * at.x + m[5][k] * at.y + m[6][k] * at.z + m[7][k];
        z[k] = m[8][k] * at.x + m[9][k] * at.y + m[10][k] * at.z + m[11][k];
      }
      for (int p = 0; p < protein_atoms; ++p) {
        const Atom other = protein[p];
        const Element b = elements[other.element];
        const int bonded = a.bonding * b.bonding < 0;
        const float contact = a.radius + b.radius, hardness = 30.0f / contact;
        const float charges = bonded ? -fabsf(a.charge * b.charge) : a.charge * b.charge;
        const float charge_rate = bonded ? 0.25f : 0.5f;
        const float grease_rate = a.greasiness > 0 && b.greasiness > 0 ? 0.2f : 1.0f;
        EACH_LANE(k) {
          const float dx = x[k] - other.x, dy = y[k] - other.y, dz = z[k] - other.z;
          const float gap = sqrtf(dx * dx + dy * dy + dz * dz) - contact;
          energy[k] += (gap < 0 ? -gap * hardness : 0.0f) + 40.0f * charges * fading(gap, charge_rate) -
                       (a.greasiness + b.greasiness) * fading(gap, grease_rate);
        }
      }
    }
    EACH_LANE(k) energies[i + k] = energy[k];
  }
}
)c";

/// The host computes the energies of some poses in double.
std::vector<double> verify(const Problem& problem, const State& s) {
  const std::vector<float> energies = s.energies.to_vector();
  const auto site = [&](const Atom& a) {
    const Element& e = problem.elements[size_t(a.element)];
    return Site<double, int>{a.x, a.y, a.z, e.radius, e.charge, e.greasiness, e.bonding};
  };
  for (const size_t i : sample_positions(energies.size(), 50)) {
    const auto matrix = placement<double>([&](size_t k) -> double { return problem.poses[k * energies.size() + i]; });
    double energy = 0;
    double magnitude = 0;
    for (const Atom& atom : problem.ligand) {
      const auto moved = placed(site(atom), matrix);
      for (const Atom& other : problem.protein) {
        const double term = pair_energy(moved, site(other));
        energy += term;
        magnitude += abs(term);
      }
    }
    require_within("the energy of a pose", energies[i], energy, 1e-4 * magnitude);
  }
  // The terms cancel, so the versions are compared in units of their magnitude, which is some thousands.
  std::vector<double> compared(energies.begin(), energies.end());
  for (double& energy : compared) energy /= 1000;
  return compared;
}

Match prepare(Math math, const Device& device, Baseline& baseline, bool quick) {
  const int poses = size_for(device, quick, 1 << 18, 1 << 10, 128);
  const int protein_atoms = size_for(device, quick, 1000, 250, 100);
  const Problem problem = make_problem(poses, protein_atoms);
  const auto ligand_atoms = static_cast<int>(problem.ligand.size());
  const State ours(problem, device);
  Versions versions(device, {[=] { score(ours, math); }, [=] { return verify(problem, ours); }}, 1e-4);
  if (Twin* const twin = baseline.twin(twin_source, math)) {
    const State s(problem, device);
    const Twin::Launch kernel =
        twin->kernel({"score"}, s.protein, protein_atoms, s.ligand, ligand_atoms, s.elements, s.poses, s.energies);
    versions.add_twin(baseline, *twin, {[=] { kernel(poses); }, [=] { return verify(problem, s); }});
  }
  return versions.match(28.0 * poses, 30.0 * poses * protein_atoms * ligand_atoms);  // about 30 operations a pair
}

}  // namespace docking
}  // namespace

void add_docking(std::vector<Workload>& all) { add_exact_and_fast(all, "apps/docking", docking::prepare); }

}  // namespace isokern::bench::apps
