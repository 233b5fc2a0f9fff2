// Random kernels whose indices are often just out of range, and sometimes far out. They have no race, so the only
// failure that `reference` can find is an access out of range. `reference` runs them without the bounds proof, so it is
// an oracle for that proof too.
#include <array>
#include <functional>

#include "conformance/fuzz/fuzz.hpp"
#include "core/device/device_state.hpp"

namespace isokern::conformance {
namespace {

constexpr int64_t margin = 3;
constexpr int32_t untouched = -77;
constexpr int group_items = 8;

/// What a statement can use while it is traced.
struct Scene {
  Int item;
  std::vector<Int> counters;
  Val<int32_t> total;
  Array<int32_t> table;   // holds indices; read only
  Array<int32_t> matrix;  // read only
  Array<int32_t> bins;    // for atomics
  Array<int32_t> marks;   // all stores give it one value
  Local<int32_t> own;
  std::optional<Shared<int32_t>> shared;  // read only
};

using Expression = std::function<Int(Scene&)>;
using Statement = std::function<void(Scene&)>;

/// Generates a random kernel as closures. All choices are made before tracing, which may repeat or skip a body.
class Author {
 public:
  Author(uint64_t seed, int64_t size) : random_(seed), size_(size) {}

  Statement block(int depth, int loops) {
    std::vector<Statement> statements(static_cast<size_t>(1 + pick(2)));
    for (Statement& each : statements) each = statement(depth, loops);
    return [=](Scene& s) {
      for (const Statement& each : statements) each(s);
    };
  }

 private:
  int64_t pick(uint64_t count) { return static_cast<int64_t>(random_() % count); }
  /// An error to add to a bound: mostly 0, and else -1 or 1.
  int64_t slip() { return pick(8) > 0 ? 0 : 2 * pick(2) - 1; }

  Expression wild(int depth, int loops) {
    const int64_t n = pick(5) + 1;
    if (depth == 0) {
      const auto loop = static_cast<size_t>(pick(static_cast<uint64_t>(loops) + 1));
      return [=](Scene& s) { return loop < s.counters.size() ? s.counters[loop] : s.item; };
    }
    const Expression a = wild(depth - 1, loops);
    const Expression b = wild(static_cast<int>(pick(static_cast<uint64_t>(depth))), loops);
    const Expression position = index(depth - 1, loops, size_);
    switch (pick(13)) {
      case 0: return [=](Scene& s) { return a(s) + (n - 3); };
      case 1: return [=](Scene& s) { return a(s) - b(s); };
      case 2: return [=](Scene& s) { return a(s) * n + b(s); };
      case 3: return [=](Scene& s) { return a(s) / n; };
      case 4: return [=](Scene& s) { return a(s) * b(s) % (n + 9); };
      case 5: return [=](Scene& s) { return (a(s) >> constant(n % 3)) ^ (b(s) & n); };
      case 6: return [=](Scene& s) { return floor_div(a(s) - 2, n); };
      case 7: return [=](Scene& s) { return Int(cast<int8_t>(a(s) * 50)); };
      case 8: return [=](Scene& s) { return a(s) + (b(s) << constant(29 + n)); };
      case 9: return [=](Scene& s) { return abs(a(s) - n); };
      default: return [=](Scene& s) { return Int(s.table[position(s)]); };
    }
  }

  /// A random index that is brought into [0, extent) in one of the usual ways, whose bounds may be off by one.
  Expression index(int depth, int loops, int64_t extent) {
    Expression x = wild(depth, loops);
    const int64_t first = slip();
    const int64_t end = extent + slip();
    switch (pick(12)) {
      case 0: return x;
      case 1: return [=](Scene& s) { return x(s) % end; };
      case 2:
      case 3:
      case 4: return [=](Scene& s) { return mod(x(s), end); };
      case 5:
      case 6: return [=](Scene& s) { return max(min(x(s), Int(end - 1)), Int(first)); };
      case 7:
      case 8:
        return [=](Scene& s) {
          Int k = x(s);
          if_(k < first, [&] { k = end - 1; });
          if_(
              k >= end, [&] { k = 0; }, [&] { k += 0; });
          return k;
        };
      default:
        return [=](Scene& s) {
          const Int k = x(s);
          return select(k < first || k >= end, 0, k);
        };
    }
  }

  /// An access at an index that only a condition keeps in range.
  Statement guarded(int loops) {
    const Expression x = wild(static_cast<int>(pick(3)), loops);
    const int64_t first = slip();
    const int64_t end = size_ + slip();
    const int64_t kind = pick(6);
    return [=](Scene& s) {
      const Int k = x(s);
      const Val<bool> inside = k >= first && k < end;
      if (kind == 0) return if_(inside, [&] { s.marks[k] = 1; });
      Val<int32_t> value = s.table[k];
      if (kind == 1) s.total += select(inside, value * 3, 1);
      if (kind == 2) if_(inside, [&] { s.total += value; });
      if (kind == 3) s.total += select(inside && value > 2, select(value > 4, value, -value), 5);
      if (kind == 4) if_(!inside, [&] { value = 0; }), s.total ^= value;
      if (kind != 5) return;
      for (const Int j : range(cast<int64_t>(inside) * 2)) s.total += value + cast<int32_t>(j);
    };
  }

  Statement loop(int depth, int loops) {
    const Expression from = index(1, loops, size_);
    const Expression to = pick(2) == 0 ? index(1, loops, size_) : [n = size_ + slip()](Scene&) { return Int(n); };
    const int64_t step = std::array<int64_t, 4>{1, 1, 3, -2}[static_cast<size_t>(pick(4))];
    const Statement body = block(depth - 1, loops + 1);
    const int64_t kind = pick(4);
    return [=](Scene& s) {
      const auto iterate = [&](const Int& k) {
        s.counters.push_back(k);
        if (kind == 1) break_if(s.total % 7 == 3);
        if (kind == 2) continue_if(k == 2);
        body(s);
        s.counters.pop_back();
      };
      if (kind == 3) {
        Int k = from(s) % 50;
        const Int stop = to(s) % 50;
        return while_([&] { return k < stop; }, [&] { iterate(k), k += 1; });
      }
      const Int start = from(s) % 50;
      for (const Int k : range(start, to(s) % 50, step)) iterate(k);
    };
  }

  Statement statement(int depth, int loops) {
    const Expression k = index(static_cast<int>(pick(3)), loops, size_);
    const Expression j = index(static_cast<int>(pick(2)), loops, 4);
    switch (pick(depth > 0 ? 14 : 10)) {
      case 0: return [=](Scene& s) { s.total += s.table[k(s)]; };
      case 1:
        return [=](Scene& s) {
          const Int row = j(s);
          s.total += s.matrix(row, k(s));
        };
      case 2: return [=](Scene& s) { atomic_add(s.bins[k(s)], 1); };
      case 3: return [=](Scene& s) { s.marks[k(s)] = 1; };
      case 4: return [=](Scene& s) { s.total += ++s.own[j(s)]; };
      case 5: return [=](Scene& s) { s.total += s.shared ? (*s.shared)[j(s) * 2] : s.own[j(s)]; };
      case 6: return [=, last = pick(9)](Scene& s) { return_if(k(s) == last); };
      case 7:
      case 8:
      case 9: return guarded(loops);
      case 10: {
        const Statement body = block(depth - 1, loops);
        return [=, limit = pick(9)](Scene& s) { if_(k(s) < limit, [&] { body(s), s.total += 1; }); };
      }
      default: return loop(depth, loops);
    }
  }

  std::mt19937_64 random_;
  int64_t size_;
};

void run_once(Probe& probe, const Statement& program, const Shape& shape, bool in_groups,
              const std::vector<int32_t>& indices, const std::string& label) {
  const int64_t size = std::ssize(indices);
  const auto inner = [&](const Array<int32_t>& whole) { return whole.slice(0, margin, margin + size); };
  const std::array wholes{Probe::filled<int32_t>(size + 2 * margin, untouched),
                          Probe::filled<int32_t>(size + 2 * margin, untouched)};
  const Array<int32_t> table = array(indices);
  const Array<int32_t> matrix = array(tabulate(4 * size, [](int64_t k) { return static_cast<int32_t>(k); }), {size, 4});
  const Array<int32_t> out = Probe::filled<int32_t>(shape.size() * group_items, 0);
  const auto item = [&](const Int& number, const std::optional<Shared<int32_t>>& shared) {
    Scene scene{number, {}, 0, table, matrix.transpose(), inner(wholes[0]), inner(wholes[1]), local<int32_t>(4),
                shared};
    scene.counters.reserve(4);
    program(scene);
    out[number] = scene.total;
  };
  const auto in_group = [&](const Group& g) {
    const Shared<int32_t> shared = g.shared<int32_t>(group_items);
    shared[g.local()] = cast<int32_t>(g.global());
    g.barrier();
    item(g.global(), shared);
  };

  LaunchOptions options = probe.options();
  options.checked = !device().state().is_interpreter();
  bool has_failed = false;
  try {
    in_groups ? launch_groups(2, group_items, in_group, options)
              : launch(
                    shape, [&](const Index& i) { item(i, std::nullopt); }, options);
    device().synchronize();
  } catch (const KernelError& error) {
    has_failed = true;
    probe.require(std::string(error.what()).find(" out of range: ") != std::string::npos, error.what());
  }
  probe.record("whether it fails " + label, array<int32_t>({has_failed ? 1 : 0}));
  for (const Array<int32_t>& whole : wholes) {
    probe.expect("the elements before an array", whole.slice(0, 0, margin), std::vector(margin, untouched));
    probe.expect("the elements after an array", whole.slice(0, -margin, INT64_MAX), std::vector(margin, untouched));
  }
  for (const Array<int32_t>& result : {out, wholes[0], wholes[1]})
    probe.record("a result " + label, has_failed ? Probe::filled<int32_t>(result.shape()) : result);
}

}  // namespace

void fuzz_bounds(Probe& probe, uint64_t seed) {
  const int64_t size = 12 + static_cast<int64_t>(seed % 5);
  const Statement program = Author(seed, size).block(2, 0);
  const Shape shape = seed % 2 == 0 ? Shape(size) : Shape{3, 4};
  std::vector<int32_t> indices = tabulate(size, [&](int64_t k) { return static_cast<int32_t>(k * 7 % size); });
  run_once(probe, program, shape, seed % 3 == 2, indices, "with a sound table");
  indices[seed % indices.size()] = std::array{-1, static_cast<int32_t>(size), INT32_MAX, INT32_MIN}[seed / 4 % 4];
  run_once(probe, program, shape, seed % 3 == 2, indices, "with a wild entry");
}

}  // namespace isokern::conformance
