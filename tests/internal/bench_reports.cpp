// What `isokern bench` makes of its measurements.
#include <regex>

#include "bench/measure.hpp"
#include "bench/results.hpp"
#include "tests/support.hpp"

namespace bench_reports_tests {

namespace {

using ik::bench::Result;

Result timed(const std::string& workload, double us, double spread, double ratio = 0) {
  Result result{"cpu", workload, "OpenMP", {{"us", us}, {"us_p25", us * (1 - spread)}, {"us_p75", us * (1 + spread)}}};
  result.counters["gb_per_s"] = 1000 / us;
  if (ratio > 0) result.counters["ratio"] = ratio;
  return result;
}

std::string change(const Result& before, const Result& now) { return ik::bench::describe_changes({before}, {now})[0]; }

}  // namespace

TEST_CASE("a change is listed only if it is beyond the noise, and the baseline has not moved with it") {
  const std::string none = "0 of the 1 that both runs have changed beyond the noise";
  CHECK(change(timed("fill", 10, 0.01), timed("fill", 20, 0.01)) == "cpu/fill is 2.00x SLOWER: 20.00 us, from 10.00");
  CHECK(change(timed("fill", 10, 0.01, 1), timed("fill", 8, 0.01, 1.25)).starts_with("cpu/fill is 1.25x faster"));
  CHECK(change(timed("fill", 10, 0), timed("fill", 10.4, 0)) == none);
  CHECK(change(timed("fill", 10, 0.1), timed("fill", 13, 0.1)) == none);
  CHECK(change(timed("fill", 10, 0.01, 1), timed("fill", 20, 0.01, 1)) == none);
  CHECK(change(timed("fill", 10, 0), timed("exp", 20, 0)).starts_with("0 of the 0"));
}

TEST_CASE("a gate fails on a slowdown beyond the threshold and the noise, and cannot tell from a time in doubt") {
  const auto verdict = [](const Result& before, const Result& now) {
    const ik::bench::Regressions found = ik::bench::find_regressions({before}, {now}, 0.1);
    return std::string(found.slower.size(), 'S') + std::string(found.unjudged.size(), '?');
  };
  const auto doubted = [](Result result) {
    result.counters["doubt"] = 2;
    return result;
  };
  const Result before = timed("fill", 10, 0.01, 1);
  CHECK(verdict(before, timed("fill", 10.9, 0.01)).empty());
  CHECK(verdict(before, timed("fill", 11.2, 0.01, 1)) == "S");  // a driver may slow the native baseline too
  CHECK(verdict(before, timed("fill", 11.2, 0.1)).empty());
  CHECK(verdict(before, doubted(timed("fill", 20, 0.01))) == "?");
  CHECK(verdict(before, doubted(timed("fill", 10, 0.01))).empty());
  CHECK(verdict(doubted(before), timed("fill", 10, 0.01)) == "?");
  CHECK(verdict(before, timed("exp", 10, 0.01)) == "S");
  CHECK(ik::bench::find_regressions({}, {before}, 0.1).unjudged.size() == 1);
  CHECK(change(before, doubted(timed("fill", 20, 0))).starts_with("0 of the 0"));
}

TEST_CASE("times that scatter, or that a device's clock cannot have taken, are in doubt") {
  using ik::bench::is_plausible;
  using ik::bench::is_unsteady;
  CHECK_FALSE(is_unsteady({10, 11, 10, 12, 90}));
  CHECK(is_unsteady({10, 20, 10, 14, 20}));
  CHECK(is_unsteady({4000, 4000, 3, 4000, 4000}));
  CHECK(is_plausible(0.019, 0.02));
  CHECK(is_plausible(2e-6, 20e-6));
  for (const double on_device : {0.0, 0.02 / 52, 0.03}) CHECK_FALSE(is_plausible(on_device, 0.02));
}

TEST_CASE("a row is shown against what bounds it at the roofline") {
  const ik::bench::Roofline roofline{100e9, 2e-6, 1e12, 0.5e12};
  const auto bound = [&](double bytes, double flops) {
    Result result{"cpu", "w", "", {{"us", 1000}, {"gb_per_s", bytes / 1e6}, {"flop_per_s", flops * 1e3}}};
    result.counters["share"] = roofline.seconds_for(bytes, flops, false) / 1e-3;
    return std::string(result.bound(roofline));
  };
  CHECK(roofline.seconds_for(1e6, 1e9, true) == 2e-3);
  CHECK(bound(1e7, 1e6) == "memory");
  CHECK(bound(1e3, 1e8) == "arithmetic");
  CHECK(bound(1e3, 1e3) == "launch");
}

TEST_CASE("the runs of several machines stand side by side") {
  Result doubted = timed("exp", 1, 0);
  doubted.counters["doubt"] = 1;
  const ik::bench::Results joined =
      ik::bench::side_by_side({{"a.json", {{{"cpu", "A"}}, {timed("fill", 10, 0), doubted}}},
                               {"<b>.json", {{{"cpu", "B"}}, {timed("fill", 5, 0)}}}});
  CHECK(ik::bench::comparison(joined) ==
        std::vector<std::vector<std::string>>{{"workload", "a.json, cpu", "<b>.json, cpu"},
                                              {"fill", "100 GB/s", "200 GB/s, 2.00x"},
                                              {"exp", "in doubt", "-"}});
  const std::string page = ik::bench::to_html(joined, {});
  for (const char* part : {"<th>&lt;b&gt;.json, cpu</th>", "in doubt: the times scatter"}) CHECK(test::has(page, part));
}

TEST_CASE("a benchmark report of format 1 is read, and anything else is refused") {
  const std::string report = R"({"context": {"isokern_format": "1",
    "isokern_device:cuda:0": "chip", "isokern_copy_rate:cuda:0": "3000.0"}, "benchmarks": [
    {"run_name": "cuda:0/triad/linear/rank1/iterations:21/manual_time", "us": 2, "us_p25": 1, "us_p75": 3,
     "gb_per_s": 1500, "native_gb_per_s": 3000, "ratio": 0.5},
    {"run_name": "cuda:0/permute/iterations:21/manual_time", "error_occurred": true}]})";
  const std::vector<Result> results = ik::bench::parse_results(report).all;
  CHECK(ik::bench::parse_results(report).devices.at(0).roofline.in_words() == "copies at 3000 GB/s");
  REQUIRE(results.size() == 1);
  CHECK(results[0].device == "cuda:0");
  CHECK(results[0].workload == "triad/linear/rank1");
  CHECK(results[0].spread() == 0.5);
  for (const char* bad : {"", "[]", R"({"context": {"isokern_format": "2"}, "benchmarks": []})"})
    CHECK_THROWS_AS(ik::bench::parse_results(bad), ik::FileError);
}

TEST_CASE("a rate is of arithmetic if that was counted, and else of bytes") {
  Result result = timed("matmul", 10, 0);
  CHECK(result.rate() == "100 GB/s");
  result.counters["flop_per_s"] = 40.5e12;
  CHECK(result.rate() == "40.5 TFLOP/s");
}

TEST_CASE("the page has a chart for each sweep that ran, and a driver's name stays text") {
  const ik::bench::Results results{{{"cpu", "<b>chip", {40e9}}},
                                   {timed("fill", 10, 0), timed("triad/size/2^12", 125, 0)}};
  const std::string page = ik::bench::to_html(results, {});
  for (const char* part : {"Backends side by side", "100 GB/s", "Size against bandwidth", "&lt;b&gt;chip"})
    CHECK(test::has(page, part));
  for (const char* part : {"Rank against", "\"nan", "\"-nan", "\"inf"}) CHECK(!test::has(page, part));
  // A namespace is a name, which no browser loads.
  CHECK(!test::has(std::regex_replace(page, std::regex(R"(xmlns="[^"]*")"), ""), "://"));
}

}  // namespace bench_reports_tests
