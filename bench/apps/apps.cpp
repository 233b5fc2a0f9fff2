#include "bench/apps/apps.hpp"

#include <fmt/format.h>

namespace isokern::bench {

void add_apps(std::vector<Workload>& all) {
  apps::add_idioms(all);
  apps::add_routines(all);
  apps::add_divergent(all);
  apps::add_cg(all);
  apps::add_docking(all);
  apps::add_lbm(all);
  apps::add_md(all);
  apps::add_transport(all);
  apps::add_hydro(all);
  apps::add_bfs(all);
  apps::add_assembly(all);
}

namespace apps {

void add_exact_and_fast(std::vector<Workload>& all, const std::string& name,
                        Match (*prepare)(Math math, const Device& device, Baseline& baseline, bool quick)) {
  all.push_back({name, std::bind_front(prepare, Math::exact)});
  all.push_back({name + "/fast", std::bind_front(prepare, Math::fast)});
}

Versions::Versions(const Device& device, Version ours, double tolerance)
    : out_(empty<float>(1, device)), ours_(std::move(ours)), tolerance_(tolerance) {}

void Versions::add_twin(const Baseline& baseline, Twin& twin, const Version& version) {
  const auto submit = [&twin, runs = repeated(version.run)](int64_t times) { twin.run([&] { runs(times); }); };
  // isokern's version runs again, so that the variants that it has compiled since its own check are verified too.
  const auto check = [version, ours = ours_, tolerance = tolerance_] {
    const std::vector<double> got = version.verify();
    ours.run();
    std::vector<double> expected;
    try {
      expected = ours.verify();
    } catch (const Error& error) {
      throw Error(fmt::format("is right, but a later run of isokern {}", error.what()));
    }
    for (size_t k = 0; k < got.size(); ++k)
      require_within("a value that isokern computed too", got[k], expected[k], tolerance * (1 + abs(expected[k])));
  };
  twins_.push_back({baseline.name(), submit, out_, check});
}

void Versions::add_rival(const std::string& name, const Version& version) {
  twins_.push_back({name, repeated(version.run), out_, [verify = version.verify] { verify(); }});
}

Match Versions::match(double bytes, double flops) const {
  return {{"isokern", repeated(ours_.run), out_, [verify = ours_.verify] { verify(); }}, twins_, bytes, true, flops};
}

void require_within(const char* what, double got, double expected, double margin) {
  if (abs(got - expected) <= margin) return;
  throw Error(fmt::format("gave {} for {}, where {} is expected, within {:.2g}", got, what, expected, margin));
}

std::vector<size_t> sample_positions(size_t size, size_t count) {
  std::vector<size_t> positions;
  for (size_t skipped = 0; skipped < size; skipped += size / count | 1) positions.push_back(size - 1 - skipped);
  return positions;
}

}  // namespace apps
}  // namespace isokern::bench
