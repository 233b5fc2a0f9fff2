// Cases for work-groups: indices, shared memory, barriers, and control flow around barriers.

#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

/// Each item writes its group index, its local index and the coordinates of a changed index at its global position.
void indices(Probe& probe, const Shape& grid, const Shape& group) {
  const int rank = std::max(grid.rank(), group.rank());
  const auto extent = [&](const Shape& shape, int axis) { return axis < rank - shape.rank() ? 1 : shape[axis - rank]; };
  const Shape overall(tabulate(rank, [&](int64_t d) { return extent(grid, int(d)) * extent(group, int(d)); }));
  const Array<int64_t> groups = Probe::filled<int64_t>(overall);
  const Array<int64_t> items = Probe::filled<int64_t>(overall);
  const Array<int64_t> moved = Probe::filled<int64_t>(overall);
  probe.launch_groups(grid, group, [&](const Group& g) {
    const auto linear = [](const Index& index, const Shape& shape) {
      Int sum = 0;
      for (int d = 0; d < shape.rank(); ++d) sum = sum * shape[d] + index[d];
      return sum;
    };
    groups[g.global()] = select(linear(g.index(), grid) == g.index(), g.index(), -1);
    items(g.global().coords()) = select(linear(g.local(), group) == g.local(), g.local(), -1);
    Index local = g.local();
    Index global = g.global();
    local = (local + 1) % group.size();
    global = (global + 1) % overall.size();
    moved[g.global()] = linear(local, group) - local + linear(global, overall);
  });

  const auto position = [&](int64_t k, bool in_grid) {
    int64_t result = 0;
    int64_t block = overall.size();
    for (int d = 0; d < rank; ++d) {
      const int64_t coordinate = k / (block /= overall[d]) % overall[d];
      result = in_grid ? result * extent(grid, d) + coordinate / extent(group, d)
                       : result * extent(group, d) + coordinate % extent(group, d);
    }
    return result;
  };
  probe.expect("index()", groups, tabulate(overall.size(), [&](int64_t k) { return position(k, true); }));
  probe.expect("local()", items, tabulate(overall.size(), [&](int64_t k) { return position(k, false); }));
  probe.expect("coordinates of a changed index", moved,
               tabulate(overall.size(), [&](int64_t k) { return (k + 1) % overall.size(); }));
}

void shared_of_every_type(Probe& probe) {
  constexpr int size = 24;
  std::vector<std::function<void()>> expectations;
  probe.launch_groups(2, size, [&](const Group& g) {
    for_all_types([&]<class T>(T) {
      if (!device().supports<T>()) return;
      const std::vector<T> values = ramp<T>(2 * size);
      const Array<T> out = Probe::filled<T>(2 * size);
      const Shared<T> held = g.shared<T>({4, size / 4});
      held[g.local()] = array(values)[g.global()];
      g.barrier();
      const Int other = size - 1 - g.local();
      out[g.global()] = held(other / (size / 4), other % (size / 4));
      expectations.emplace_back([=, &probe] {
        probe.expect(type_name<T>(), out, tabulate(2 * size, [&](int64_t k) -> T {
                       return values[size_t(k / size * size + size - 1 - k % size)];
                     }));
      });
    });
  });
  for (const auto& expect : expectations) expect();
}

/// Each item reads its mirror item's slot of shared memory, in a loop. A missing wait shows as the value of the
/// iteration before or after.
void mirror_in_a_loop(Probe& probe, int size) {
  const Array<int32_t> wrong = Probe::filled<int32_t>({3, size});
  probe.launch_groups(3, size, [&](const Group& g) {
    const Shared<int64_t> ids = g.shared<int64_t>(size);
    Val<int32_t> count = 0;
    for (const Int iteration : range(param(9))) {
      ids[g.local()] = g.local() + iteration * size;
      g.barrier();
      count += cast<int32_t>(ids[size - 1 - g.local()] != size - 1 - g.local() + iteration * size);
      g.barrier();
    }
    wrong[g.global()] = count;
  });
  probe.expect("iterations with a wrong value", wrong, std::vector<int32_t>(size_t(3 * size), 0));
}

void barrier_orders_device_memory(Probe& probe) {
  constexpr int size = 96;
  const Array<int32_t> slots = array(tabulate(2 * size, [](int64_t k) { return int32_t(k); }), {2, size});
  probe.launch_groups(2, size, [&](const Group& g) {
    for (int iteration = 0; iteration < 3; ++iteration) {
      const Val<int32_t> next = slots(g.index(), (g.local() + 33) % size);
      g.barrier();
      slots(g.index(), g.local()) = next;
      g.barrier();
    }
  });
  probe.expect("after three rotations", slots,
               tabulate(2 * size, [](int64_t k) { return int32_t(k / size * size + (k + 99) % size); }));
}

/// Uses the 16 KiB of shared memory that every device has, together with the most that collectives take for themselves.
void sixteen_kib(Probe& probe) {
  const Array<int64_t> out = Probe::filled<int64_t>(256);
  probe.launch_groups({}, 256, [&](const Group& g) {
    const Shared<int32_t> all = g.shared<int32_t>(4096);
    for (const Int k : range(g.local(), 4096, 256)) all[k] = cast<int32_t>(k);
    g.barrier();
    out[g.local()] = g.reduce(cast<int64_t>(all[4095 - 16 * g.local()]), Max{}) + g.reduce(all[g.local()], Max{});
  });
  probe.expect("the last element", out, std::vector<int64_t>(256, 4095 + 255));
}

/// Values, variables and local arrays that live across barriers, in loops whose trip counts differ between groups.
void uniform_control(Probe& probe) {
  constexpr int size = 40;
  const Array<int32_t> iterations = array<int32_t>({0, 3, 1, 7, 4});
  const Array<int64_t> out = probe.output<int64_t>("the sums", {5, size});
  probe.launch_groups(5, {4, size / 4}, [&](const Group& g) {
    const Shared<int64_t> ring = g.shared<int64_t>(size);
    const Local<int64_t> own = local<int64_t>(3);
    const Val<bool> odd = iterations[g.local() % 5] % 2 == 1;
    Int sum = g.local()[0];
    Int total = 0;
    for (const Int iteration : range(iterations[g.index()])) {
      continue_if(iteration == 1);
      ring[g.local()] = sum + own[iteration % 3];
      g.barrier();
      own[(g.local() + iteration) % 3] += ring[(g.local() + iteration + 1) % size];
      total += ring[0];
      if_(odd, [&] { sum += total; });
      total += 1;  // not yet seen by that branch
      if_(
          iteration % 2 == 0,
          [&] {
            g.barrier();
            sum += 5;
          },
          [&] {
            sum *= select(odd, 3, 2);
            g.barrier();
          });
      break_if(iteration == 5);
    }
    out(g.index(), g.local()) = -1;
    return_if(g.index() == 2);
    g.barrier();
    out(g.index(), g.local()) = sum + 100 * total + own[0] + 7 * own[1] + 11 * own[2];
  });
}

/// Items may diverge after their last barrier of the kernel, or of a loop iteration.
void divergent_exits(Probe& probe) {
  constexpr int size = 20;
  const Array<int64_t> out = probe.output<int64_t>("the sums", {4, size});
  probe.launch_groups(4, size, [&](const Group& g) {
    const Shared<int64_t> slots = g.shared<int64_t>({2, size});
    Int sum = 0;
    for (const Int iteration : range(4)) {
      slots(iteration % 2, g.local()) = sum + g.local();
      g.barrier();
      if_(g.index() % 2 == 0, [&] { continue_if(g.local() % 3 == iteration); });
      sum += slots(iteration % 2, (g.local() + 1) % size);
      continue_if(sum % 2 == 0);
      sum += 1000;
    }
    out[g.global()] = sum;
    if_(
        g.index() < 2,
        [&] {
          g.barrier();
          return_if(g.local() > 7);
        },
        [&] { g.barrier(); });
    for (const Int k : range(g.local())) {
      return_if(k == 11);
      out[g.global()] += k;
    }
  });
}

/// The reduction tree that users write by hand, and conditions on the local index with bounds below, inside and above
/// the group.
void guarded_by_number(Probe& probe) {
  constexpr int size = 64;
  const Array<int64_t> sums = Probe::filled<int64_t>(5);
  const Array<int32_t> bounds = array<int32_t>({-3, 0, 17, 63, INT32_MAX});
  const Array<int32_t> passed = probe.output<int32_t>("the guards passed", {5, size});
  probe.launch_groups(5, size, [&](const Group& g) {
    const Shared<int64_t> slots = g.shared<int64_t>(size);
    const Val<int32_t> bound = bounds[g.index()];
    Val<int32_t> mask = 0;
    if_(g.local() < bound, [&] { mask += 1; });
    if_(cast<int32_t>(g.local()) <= bound, [&] { mask += 2; });
    if_(g.local() == bound, [&] { mask += 4; });
    passed[g.global()] = mask;

    slots[g.local()] = g.global();
    Int half = size / 2;
    while_([&] { return half > 0; },
           [&] {
             g.barrier();
             if_(g.local() < half, [&] { slots[g.local()] += slots[g.local() + half]; });
             half /= 2;
           });
    if_(g.local() == 0, [&] { sums[g.index()] = slots[0]; });
  });
  probe.expect("the sums", sums, tabulate(5, [](int64_t k) { return k * size * size + 2016; }));
}

/// Loops that stride by the group's size, in which some items have one iteration more than others, or none.
void strided_loops(Probe& probe) {
  constexpr int size = 32;
  const Array<int64_t> stops = array<int64_t>({0, 5, 32, 33, 100});
  const Array<int64_t> out = probe.output<int64_t>("the sums", {5, size});
  probe.launch_groups(5, size, [&](const Group& g) {
    Int sum = 0;
    for (const Int k : range(g.local(), stops[g.index()], size)) {
      continue_if(k % 7 == 0);
      sum = sum * 3 + k;
    }
    for (const Int k : range(stops[g.index()] - g.local(), 0, param(-size))) sum = sum * 5 + k;
    out[g.global()] = sum;
  });
}

/// A variable that differs between items is uniform again once it holds a collective's result.
void steered_by_collectives(Probe& probe) {
  const Array<int64_t> out = probe.output<int64_t>("the iterations", {3, 48});
  probe.launch_groups(3, 48, [&](const Group& g) {
    Int value = g.global();
    Int largest = 1;
    while_([&] { return largest > 0; },
           [&] {
             largest = value /= 3;
             largest = g.reduce(largest, Max{});
             value -= cast<int64_t>(g.any(value % 5 == 4));
           });
    for (const Int iteration : range(g.uniform(g.global() / 48 + largest)))
      value += g.broadcast(value, iteration) + g.local();
    out[g.global()] = value;
  });
}

}  // namespace

void add_groups(Cases& cases) {
  const std::vector<std::pair<Shape, Shape>> shapes{{{}, {}},    {5, 7},         {{3, 2}, {4, 8}},
                                                    {{2, 3}, 5}, {3, {2, 1, 3}}, {{2, 1, 2}, {3, 2, 4}}};
  for (const auto& both : shapes) {
    const auto& [grid, group] = both;
    add_both_variants(cases, {"groups/indices/" + std::to_string(grid.rank()) + "-of-" + std::to_string(group.rank()),
                              [both](Probe& probe) { indices(probe, both.first, both.second); },
                              {.group_size = int(group.size())}});
  }
  cases.push_back(
      {.name = "groups/shared-types", .body = shared_of_every_type, .needs = {.group_size = 24}, .has_digest = false});
  for (const int size : {1, 33, 256, 1024}) {
    cases.push_back({"groups/barrier/" + std::to_string(size),
                     [size](Probe& probe) { mirror_in_a_loop(probe, size); },
                     {.group_size = size}});
  }
  cases.push_back({"groups/device-memory", barrier_orders_device_memory, {.group_size = 96}});
  cases.push_back({"groups/16-kib", sixteen_kib, {.group_size = 256}});
  add_both_variants(cases, {"groups/uniform-control", uniform_control, {.group_size = 40}});
  cases.push_back({"groups/divergent-exits", divergent_exits, {.group_size = 20}});
  cases.push_back({"groups/guards", guarded_by_number, {.group_size = 64}});
  add_both_variants(cases, {"groups/strided-loops", strided_loops, {.group_size = 32}});
  cases.push_back({"groups/steered", steered_by_collectives, {.group_size = 48}});
}

}  // namespace isokern::conformance
