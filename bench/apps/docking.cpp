// Molecular docking: the energy of each of many poses of a small ligand against a protein, over all pairs of atoms.
#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace docking {

using Point = Vec<float, 3>;

struct Atom {
  Point at;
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
    return Atom{{draws.between(-reach, reach), draws.between(-reach, reach), draws.between(-reach, reach)},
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

/// The matrix that turns the ligand by three angles. Real is `Val<float>` in a kernel, and `double` on the host.
template <class Matrix, class Real>
Matrix rotation(const Real& a, const Real& b, const Real& c) {
  const Real sa = sin(a), ca = cos(a), sb = sin(b), cb = cos(b), sc = sin(c), cc = cos(c);
  return {ca * cb,
          ca * sb * sc - sa * cc,
          ca * sb * cc + sa * sc,  //
          sa * cb,
          sa * sb * sc + ca * cc,
          sa * sb * cc - ca * sc,  //
          -sb,
          cb * sc,
          cb * cc};
}

// With these, one template reads an element in a kernel and on the host.
auto of(const Val<Element>& element, auto member) { return element.field(member); }
double of(const Element& element, auto member) { return element.*member; }

/// The sum of a penalty for overlap, and of electrostatic and hydrophobic terms that fade linearly with the gap.
template <class Real>
Real pair_energy(const Real& distance, const auto& a, const auto& b) {
  const Real contact = of(a, &Element::radius) + of(b, &Element::radius), gap = distance - contact;
  const Real product = of(a, &Element::charge) * of(b, &Element::charge);
  const Real grease_a = of(a, &Element::greasiness), grease_b = of(b, &Element::greasiness);
  const auto bonded = of(a, &Element::bonding) * of(b, &Element::bonding) < 0;
  const auto fading = [&](const Real& rate) { return min(max(1.0F - gap * rate, 0.0F), 1.0F); };
  return select(gap < 0.0F, -gap * (30.0F / contact), 0.0F) +
         40.0F * select(bonded, -abs(product), product) * fading(select(bonded, 0.25F, 0.5F)) -
         (grease_a + grease_b) * fading(select(grease_a > 0.0F && grease_b > 0.0F, 0.2F, 1.0F));
}

void score(const State& s, Math math) {
  const UseMath use(math);
  launch(s.energies.shape(), [&](const Index& i) {
    const auto turn = rotation<Val<Mat<float, 3, 3>>>(s.poses(0, i), s.poses(1, i), s.poses(2, i));
    const Val<Point> shift{s.poses(3, i), s.poses(4, i), s.poses(5, i)};
    Val<float> energy = 0;
    for (auto l : range(s.ligand.size())) {
      const Val<Point> moved = matmul(turn, s.ligand[l].field(&Atom::at)) + shift;
      const Val<Element> own = s.elements[s.ligand[l].field(&Atom::element)];
      for (auto p : range(s.protein.size())) {
        const Val<Atom> other = s.protein[p];
        const Val<Element> element = s.elements[other.field(&Atom::element)];
        energy += pair_energy(norm(moved - other.field(&Atom::at)), own, element);
      }
    }
    s.energies[i] = energy;
  });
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
  for (const size_t i : sample_positions(energies.size(), 50)) {
    const auto pose = [&](size_t k) -> double { return problem.poses[k * energies.size() + i]; };
    const auto turn = rotation<Mat<double, 3, 3>>(pose(0), pose(1), pose(2));
    double energy = 0;
    double magnitude = 0;
    for (const Atom& atom : problem.ligand) {
      const auto moved = matmul(turn, atom.at) + Vec<double, 3>{pose(3), pose(4), pose(5)};
      for (const Atom& other : problem.protein) {
        const double term = pair_energy(norm(moved - other.at), problem.elements[size_t(atom.element)],
                                        problem.elements[size_t(other.element)]);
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
