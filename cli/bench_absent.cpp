// `isokern bench` in a build that has no benchmarks.
#include <isokern/error.hpp>

#include "cli/commands.hpp"

namespace isokern::cli {

constexpr const char* no_benchmarks = "this build has no benchmarks; configure it with -DISOKERN_BUILD_BENCH=ON";

int run_bench(const Selection& /*selection*/, const BenchOptions& /*options*/) { throw Error(no_benchmarks); }

int compare_benchmarks(const std::vector<std::string>& /*paths*/, const std::string& /*html*/) {
  throw Error(no_benchmarks);
}

}  // namespace isokern::cli
