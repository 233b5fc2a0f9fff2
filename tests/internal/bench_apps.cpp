// The benchmark's whole applications and their twins give right results, and their checks refuse wrong ones.
#include <map>

#include "bench/workloads.hpp"
#include "tests/support.hpp"

namespace bench_apps_tests {

namespace {

namespace bench = ik::bench;

struct Typo {
  std::string right;
  std::string wrong;
};

/// The device's baseline, with a typo in the source of each twin.
class CarelessBaseline final : public bench::Baseline {
 public:
  explicit CarelessBaseline(Typo typo) : typo_(std::move(typo)) {}

  [[nodiscard]] const char* name() const override { return "careless"; }
  std::vector<bench::Submit> tunings(const bench::Native& /*kernel*/, const bench::Operands& /*operands*/) override {
    return {};
  }

  bench::Twin* twin(const std::string& source, ik::Math math) override {
    std::string spoiled = source;
    REQUIRE(test::has(source, typo_.right));
    spoiled.replace(source.rfind(typo_.right), typo_.right.size(), typo_.wrong);
    return real_->twin(spoiled, math);
  }

 private:
  Typo typo_;
  std::unique_ptr<bench::Baseline> real_ = bench::make_baseline(ik::device("cpu"));
};

void run_and_check(const bench::Entrant& entrant) {
  entrant.out.device().synchronize();
  entrant.submit(2);
  entrant.out.device().synchronize();
  entrant.check();
}

void check_workloads(const std::string& prefix) {
  const auto baseline = bench::make_baseline(ik::device());
  for (const bench::Workload& workload : bench::all_workloads()) {
    if (!workload.name.starts_with(prefix)) continue;
    INFO(workload.name);
    const bench::Match match = workload.prepare(ik::device(), *baseline, true);
    if (!match.ours.submit) continue;  // the device lacks fp64, or the machine ISPC
    CHECK_NOTHROW(run_and_check(match.ours));
    for (const bench::Entrant& twin : match.rivals) CHECK_NOTHROW(run_and_check(twin));
  }
}

}  // namespace

TEST_CASE("the benchmark's small idioms agree with their twins", "[twins]") {
  check_workloads("library/");
  check_workloads("divergent/");
}

TEST_CASE("the benchmark's applications agree with their twins", "[.full][twins]") { check_workloads("apps/"); }

TEST_CASE("an application's check fails if it has not run, or if its twin has a typo", "[.full]") {
  const std::map<std::string, Typo> typos{
      {"apps/assembly", {"6.0f * fabsf", "6.001f * fabsf"}},
      {"apps/bfs", {"edge = starts[vertex]", "edge = starts[vertex] + 1"}},
      {"apps/cg/small", {"beta = *next_rho / *rho", "beta = 0.9 * *next_rho / *rho"}},
      {"apps/docking", {"int p = 0", "int p = 1"}},
      {"apps/hydro", {"dt = COURANT", "dt = 1.001f * COURANT"}},
      {"apps/lbm", {"4.5f * along", "4.4f * along"}},
      {"apps/md", {"at.y += DT", "at.y += 0.98f * DT"}},
      {"apps/transport", {"0.4f * uniform", "0.39f * uniform"}},
      {"library/histogram", {"int i = 0", "int i = 1"}},
      {"library/sum_item", {"int i = 0", "int i = 1"}}};
  size_t tried = 0;
  for (const bench::Workload& workload : bench::all_workloads()) {
    if (!typos.contains(workload.name)) continue;
    INFO(workload.name);
    CarelessBaseline baseline(typos.at(workload.name));
    const bench::Match match = workload.prepare(ik::device("cpu"), baseline, true);
    CHECK_THROWS_AS(match.ours.check(), ik::Error);
    CHECK_THROWS_AS(run_and_check(match.rivals.back()), ik::Error);
    ++tried;
  }
  CHECK(tried == typos.size());
}

}  // namespace bench_apps_tests
