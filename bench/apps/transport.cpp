// Monte Carlo transport of neutrons through a slab. Each item follows one neutron until it leaks or is absorbed. Before
// each flight it looks up the cross-sections of every nuclide, by a binary search in that nuclide's grid of energies.
#include <fmt/format.h>

#include <memory>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace transport {

constexpr int nuclides = 8;
constexpr int points = 4000;       // in a nuclide's grid
constexpr int layers = 16;         // the slab's thickness; a layer is about half a mean free path
constexpr int fates = layers + 2;  // reflected, absorbed in each layer, or transmitted
constexpr uint32_t seed = 2024;

/// For each nuclide: ascending energies from 0 to 1, and the total and the absorption cross-section at each.
struct Tables {
  std::vector<float> energies;
  std::vector<float> sections;
};

Tables make_tables() {
  Draws draws;
  Tables tables;
  for (int nuclide = 0; nuclide < nuclides; ++nuclide) {
    const float frequency = draws.between(10, 60);
    for (int k = 0; k < points; ++k) {
      const float shift = k == 0 || k == points - 1 ? 0 : draws.between(-0.4F, 0.4F);
      const float root = (float(k) + shift) / (points - 1);
      const float resonance = std::pow(std::sin(frequency * root), 8.0F);
      tables.energies.push_back(root * root);
      tables.sections.insert(tables.sections.end(), {0.05F + 0.05F * resonance, 0.002F + 0.01F * resonance});
    }
  }
  return tables;
}

struct State {
  State(const Tables& tables, int neutrons, const Device& device)
      : energies(array(tables.energies, {nuclides, points}, device)),
        sections(array(tables.sections, {nuclides, points, 2}, device)),
        tallies(zeros<int>(fates, device)),
        histories(zeros<int>(neutrons, device)) {}

  Array<float> energies, sections;
  Array<int> tallies;
  Array<int> histories;  // flights * fates + fate, for each neutron
  std::shared_ptr<int64_t> flights = std::make_shared<int64_t>();
};

void simulate(const State& s) {
  using Real = Val<float>;
  s.tallies.fill(0);
  const auto follow = [&](const Index& i) {
    Real depth = 0, cosine = 1, energy = 0.99F;
    Val<int> flights = 0, fate = -1;
    while_(
        [&] { return fate < 0; },
        [&] {
          Real total = 0, absorption = 0;
          for (auto nuclide : range(nuclides)) {
            Val<int> low = 0, high = points - 1;
            while_([&] { return high - low > 1; },
                   [&] {
                     const Val<int> middle = (low + high) / 2;
                     if_(
                         s.energies(nuclide, middle) > energy, [&] { high = middle; }, [&] { low = middle; });
                   });
            const Real share =
                (energy - s.energies(nuclide, low)) / (s.energies(nuclide, high) - s.energies(nuclide, low));
            const auto section = [&](int k) {
              return s.sections(nuclide, low, k) + share * (s.sections(nuclide, high, k) - s.sections(nuclide, low, k));
            };
            total += section(0);
            absorption += section(1);
          }
          const random::Words words = random::philox({cast<uint32_t>(i), cast<uint32_t>(flights), 0U, 0U}, {seed, 0U});
          const auto uniform = [&](size_t k) { return cast<float>(words[k] >> 8) * 0x1p-24F; };
          flights += 1;
          depth -= cosine * log(1.0F - uniform(0)) / total;
          if_(
              depth < 0.0F || depth >= float{layers}, [&] { fate = select(depth < 0.0F, 0, fates - 1); },
              [&] { if_(uniform(1) * total < absorption, [&] { fate = 1 + cast<int>(depth); }); });
          cosine = 2.0F * uniform(2) - 1.0F;
          energy *= 0.6F + 0.4F * uniform(3);
        });
    atomic_add(s.tallies[fate], 1);
    s.histories[i] = flights * fates + fate;
    return flights;
  };
  *s.flights = launch_reduce(s.histories.shape(), follow, Sum{}).item();
}

// The constants are defined before this.
constexpr const char* twin_source = R"c(
FUNCTION void philox(unsigned* c, unsigned key0, unsigned key1) {
  for (int round = 0; round < 10; ++round, key0 += 0x9e3779b9u, key1 += 0xbb67ae85u) {
    const unsigned long long first = 0xd2511f53ull * c[0], second = 0xcd9e8d57ull * c[2];
    c[0] = (unsigned)(second >> 32) ^ c[1] ^ key0, c[1] = (unsigned)second;
    c[2] = (unsigned)(first >> 32) ^ c[3] ^ key1, c[3] = (unsigned)first;
  }
}
FUNCTION float uniform(unsigned word) { return (float)(word >> 8) * (1.0f / 16777216); }
KERNEL(follow, const float* __restrict__ energies, const float* __restrict__ sections, int* tallies,
       int* __restrict__ histories, unsigned long long* all_flights) {
  unsigned long long sum = 0;
  EACH_REDUCING(i, + : sum) {
    float depth = 0, cosine = 1, energy = 0.99f;
    int flights = 0, fate = -1;
    while (fate < 0) {
      float total = 0, absorption = 0;
      for (int nuclide = 0; nuclide < NUCLIDES; ++nuclide) {
        const float *grid = energies + nuclide * POINTS, *table = sections + nuclide * POINTS * 2;
        int low = 0, high = POINTS - 1;
        while (high - low > 1) {
          const int middle = (low + high) / 2;
          if (grid[middle] > energy) high = middle;
          else low = middle;
        }
        const float share = (energy - grid[low]) / (grid[high] - grid[low]);
        total += table[2 * low] + share * (table[2 * high] - table[2 * low]);
        absorption += table[2 * low + 1] + share * (table[2 * high + 1] - table[2 * low + 1]);
      }
      unsigned words[4] = {(unsigned)i, (unsigned)flights, 0, 0};
      philox(words, SEED, 0);
      ++flights;
      depth -= cosine * logf(1.0f - uniform(words[0])) / total;
      if (depth < 0 || depth >= LAYERS) fate = depth < 0 ? 0 : FATES - 1;
      else if (uniform(words[1]) * total < absorption) fate = 1 + (int)depth;
      cosine = 2.0f * uniform(words[2]) - 1.0f;
      energy *= 0.6f + 0.4f * uniform(words[3]);
    }
    ATOMIC_ADD(tallies + fate, 1);
    histories[i] = flights * FATES + fate;
    sum += flights;
  }
  ADD_TOTAL(all_flights, sum);
}
)c";

std::array<double, 4> host_uniforms(uint32_t neutron, uint32_t flight) {
  std::array<uint32_t, 4> c{neutron, flight, 0, 0};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * c[0], second = uint64_t{0xcd9e8d57} * c[2];
    c = {uint32_t(second >> 32) ^ c[1] ^ (seed + round * 0x9e3779b9U), uint32_t(second),
         uint32_t(first >> 32) ^ c[3] ^ (round * 0xbb67ae85U), uint32_t(first)};
  }
  return {(c[0] >> 8) * 0x1p-24, (c[1] >> 8) * 0x1p-24, (c[2] >> 8) * 0x1p-24, (c[3] >> 8) * 0x1p-24};
}

int host_history(const Tables& tables, uint32_t neutron) {
  double depth = 0, cosine = 1, energy = 0.99F;
  for (int flights = 1;; ++flights) {
    std::array<double, 2> sections{};
    for (int nuclide = 0; nuclide < nuclides; ++nuclide) {
      const auto grid = tables.energies.begin() + nuclide * points;
      const auto above = std::upper_bound(grid, grid + points, energy);
      const double share = (energy - above[-1]) / (above[0] - above[-1]);
      const auto high = size_t(above - tables.energies.begin());
      for (size_t k = 0; k < 2; ++k)
        sections[k] += (1 - share) * tables.sections[2 * high - 2 + k] + share * tables.sections[2 * high + k];
    }
    const std::array<double, 4> uniform = host_uniforms(neutron, uint32_t(flights - 1));
    depth -= cosine * std::log(1 - uniform[0]) / sections[0];
    if (depth < 0 || depth >= layers) return flights * fates + (depth < 0 ? 0 : fates - 1);
    if (uniform[1] * sections[0] < sections[1]) return flights * fates + 1 + int(depth);
    cosine = 2 * uniform[2] - 1;
    energy *= 0.6 + 0.4 * uniform[3];
  }
}

/// The host follows some neutrons in double, where rounding may change the fates of a very few. The tallies and the
/// count of flights must be exactly those of the histories.
std::vector<double> verify(const Tables& tables, const State& s) {
  const std::vector<int> histories = s.histories.to_vector();
  int different = 0;
  for (const size_t i : sample_positions(histories.size(), 1000))
    different += int(histories[i] != host_history(tables, uint32_t(i)));
  require_within("the number of histories that differ from the host's", different, 0, 3);

  std::vector<double> counts(fates);
  double flights = 0;
  for (const int history : histories) {
    const int own_flights = history / fates;
    counts[size_t(history) % fates] += 1;
    flights += own_flights;
  }
  require_within("the number of flights", double(*s.flights), flights, 0);
  const std::vector<int> tallies = s.tallies.to_vector();
  for (size_t fate = 0; fate < fates; ++fate) require_within("a tally", tallies[fate], counts[fate], 0);
  for (double& count : counts) count /= double(histories.size());
  return counts;
}

Match prepare(const Device& device, Baseline& baseline, bool quick) {
  const int neutrons = size_for(device, quick, 1 << 21, 1 << 13, 1 << 10);
  const auto tables = std::make_shared<const Tables>(make_tables());
  const State ours(*tables, neutrons, device);
  Versions versions(device, {[=] { simulate(ours); }, [=] { return verify(*tables, ours); }}, 1e-4 + 3.0 / neutrons);
  const std::string constants =
      fmt::format("#define NUCLIDES {}\n#define POINTS {}\n#define LAYERS {}\n#define FATES {}\n#define SEED {}\n",
                  nuclides, points, layers, fates, seed);
  if (Twin* const twin = baseline.twin(constants + twin_source, Math::exact)) {
    const State s(*tables, neutrons, device);
    const Array<int64_t> flights = empty<int64_t>(1, device);
    const auto run = [s, flights, neutrons, clear_tallies = twin->zeroing(s.tallies),
                      clear_flights = twin->zeroing(flights),
                      follow = twin->kernel({"follow"}, s.energies, s.sections, s.tallies, s.histories, flights),
                      read = twin->reading(flights)] {
      clear_tallies();
      clear_flights();
      follow(neutrons);
      *s.flights = read();
    };
    versions.add_twin(baseline, *twin, {run, [=] { return verify(*tables, s); }});
  }
  return versions.match(4.0 * neutrons + 12.0 * nuclides * points);
}

}  // namespace transport
}  // namespace

void add_transport(std::vector<Workload>& all) { all.push_back({"apps/transport", transport::prepare}); }

}  // namespace isokern::bench::apps
