// Breadth-first search of a random directed graph. Each level is one launch over the frontier, whose items claim
// vertices by compare-and-swap and append them to the next frontier. The host reads that frontier's size.
#include <memory>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace bfs {

struct Problem {
  std::vector<int> starts{0};
  std::vector<int> targets;
};

Problem make_problem(int vertices) {
  Draws draws;
  Problem problem;
  for (int vertex = 0; vertex < vertices; ++vertex) {
    for (int degree = 2 + draws.below(21); degree > 0; --degree) problem.targets.push_back(draws.below(vertices));
    problem.starts.push_back(static_cast<int>(problem.targets.size()));
  }
  return problem;
}

struct State {
  State(const Problem& problem, const Device& device)
      : starts(array(problem.starts, device)),
        targets(array(problem.targets, device)),
        depths(zeros<int>(starts.size() - 1, device)),
        frontiers{zeros_like(depths), zeros_like(depths)},
        found(zeros<int>(1, device)) {}

  Array<int> starts, targets;
  Array<int> depths;  // from vertex 0, or -1
  std::array<Array<int>, 2> frontiers;
  Array<int> found;
};

void search(const State& s) {
  Array<int> frontier = s.frontiers[0];
  Array<int> next = s.frontiers[1];
  launch(s.depths.shape(), [&](const Index& i) {
    s.depths[i] = select(i == 0, 0, -1);
    if_(i == 0, [&] { frontier[0] = 0; });
  });
  for (int size = 1, depth = 1; size > 0; size = s.found.item(), ++depth) {
    s.found.fill(0);
    launch(size, [&](const Index& i) {
      const Val<int> vertex = frontier[i];
      for (auto edge : range(s.starts[vertex], s.starts[vertex + 1])) {
        const Val<int> target = s.targets[edge];
        continue_if(atomic_load(s.depths[target]) >= 0);
        if_(atomic_cas(s.depths[target], -1, depth) == -1, [&] { next[atomic_add(s.found[0], 1)] = target; });
      }
    });
    std::swap(frontier, next);
  }
}

constexpr const char* twin_source = R"c(
KERNEL(start, int* depths, int* frontier) {
  EACH(i) {
    depths[i] = i == 0 ? 0 : -1;
    if (i == 0) frontier[0] = 0;
  }
}
KERNEL(visit, const int* __restrict__ starts, const int* __restrict__ targets, const int* __restrict__ frontier,
       int* depths, int* __restrict__ next, int* found) {
  const int depth = depths[frontier[0]] + 1;
  EACH(i) {
    const int vertex = frontier[i], end = starts[vertex + 1];
    for (int edge = starts[vertex]; edge < end; ++edge) {
      const int target = targets[edge];
      if (depths[target] < 0 && CAS(depths + target, -1, depth) == -1) next[FETCH_ADD(found, 1)] = target;
    }
  }
}
)c";

std::function<void()> twin_search(Twin& twin, const State& s) {
  const auto visit = [&](size_t k) {
    return twin.kernel({"visit"}, s.starts, s.targets, s.frontiers[k], s.depths, s.frontiers[1 - k], s.found);
  };
  return [start = twin.kernel({"start"}, s.depths, s.frontiers[0]), visits = std::array{visit(0), visit(1)},
          clear = twin.zeroing(s.found), read = twin.reading(s.found), vertices = int(s.depths.size())] {
    start(vertices);
    for (int size = 1, level = 0; size > 0; size = read(), ++level) {
      clear();
      visits[size_t(level % 2)](size);
    }
  };
}

/// The host searches too, and every depth must be the same.
std::vector<double> verify(const Problem& problem, const State& s) {
  const std::vector<int> depths = s.depths.to_vector();
  std::vector<int> expected(depths.size(), -1);
  std::vector<size_t> queue{0};
  expected[0] = 0;
  for (size_t head = 0; head < queue.size(); ++head) {
    const size_t vertex = queue[head];
    for (auto edge = size_t(problem.starts[vertex]); edge < size_t(problem.starts[vertex + 1]); ++edge) {
      const auto target = size_t(problem.targets[edge]);
      if (expected[target] >= 0) continue;
      expected[target] = expected[vertex] + 1;
      queue.push_back(target);
    }
  }
  for (size_t k = 0; k < depths.size(); ++k) require_within("the depth of a vertex", depths[k], expected[k], 0);
  return {};
}

Match prepare(const Device& device, Baseline& baseline, bool quick) {
  const int vertices = size_for(device, quick, 1 << 21, 1 << 18, 1 << 12);
  const auto problem = std::make_shared<const Problem>(make_problem(vertices));
  const State ours(*problem, device);
  Versions versions(device, {[=] { search(ours); }, [=] { return verify(*problem, ours); }}, 0);
  if (Twin* const twin = baseline.twin(twin_source, Math::exact)) {
    const State theirs(*problem, device);
    versions.add_twin(baseline, *twin, {twin_search(*twin, theirs), [=] { return verify(*problem, theirs); }});
  }
  return versions.match(4.0 * double(problem->targets.size()) + 20.0 * vertices);
}

}  // namespace bfs
}  // namespace

void add_bfs(std::vector<Workload>& all) { all.push_back({"apps/bfs", bfs::prepare}); }

}  // namespace isokern::bench::apps
