// Cases for the order between queues, copies and command graphs. The first kernel of each case is slow, so that a
// missing wait shows.
#include <algorithm>

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {
namespace {

constexpr int64_t queue_items = 32;

/// Sets to = from + 1 with a kernel that spins first. A call with no delay gets that same kernel compiled in advance.
void slow_step(const Array<int32_t>& to, const Array<int32_t>& from, bool delay = true) {
  const int64_t iterations = !delay ? 1 : to.device().info().kind == DeviceKind::gpu ? 2000000 : 300;
  launch(queue_items,
         [&](const Index& i) {
           Val<uint32_t> odd = 1;
           for (const Int iteration : range(param(iterations))) odd = odd * odd + 2 * cast<uint32_t>(iteration + i);
           to[i] = from[select(odd % 2 == 1, i, 0)] + cast<int32_t>(select(odd != 0, 1, 0));
         },
         {.name = "conform"});
}

std::vector<int32_t> all(int32_t value) { return std::vector<int32_t>(queue_items, value); }

Array<int32_t> warmed_up(int32_t value) {
  Array<int32_t> result = Probe::filled<int32_t>(queue_items, 0);
  result.fill(0);
  slow_step(result, array(all(value - 1)), false);
  device().synchronize();
  return result;
}

template <class Work>
void on(const Queue& queue, Work&& work) {
  const UseQueue use(queue);
  work();
}

void automatic_order(Probe& probe) {
  const Array<int32_t> a = warmed_up(1);
  const Array<int32_t> b = warmed_up(0);
  const Array<int32_t> c = warmed_up(0);
  const Queue first(device());
  const Queue second(device());
  on(first, [&] { slow_step(b, a); });
  on(second, [&] { slow_step(c.flip(0).flip(0), b, false); });
  probe.expect("a read after a write", c, all(3));
  on(first, [&] { slow_step(b, a); });
  a.fill(10);
  probe.expect("a write after a read", b, all(2));
  on(first, [&] { slow_step(b, a); });
  on(second, [&] { b.fill(5); });
  device().synchronize();
  probe.expect("a write after a write", b, all(5));
}

void manual_order(Probe& probe) {
  const Array<int32_t> a = warmed_up(1);
  const Array<int32_t> b = warmed_up(0);
  const Queue first(device(), Ordering::manual);
  const Queue second(device(), Ordering::manual);
  const Event start = first.record();
  on(first, [&] { slow_step(b, a); });
  const Event stop = first.record();
  second.wait(stop);
  on(second, [&] { slow_step(a, b); });
  on(first, [&] { probe.expect("after an event", a, all(3)); });
  probe.require(stop.done(), "an event is not done, though later work is");
  probe.require(stop.seconds_since(start) >= 0, "time between two events runs backward");
}

/// The memory of an array that is dropped while a kernel reads it must not be reused on another queue, whether the next
/// array is allocated on that queue or only used there.
void pool(Probe& probe) {
  const Array<int32_t> out = warmed_up(0);
  const Queue first(device(), Ordering::manual);
  const Queue second(device(), Ordering::manual);
  for (const Queue& allocating : {second, first}) {
    device().trim();
    on(first, [&] { slow_step(out, array(all(7))); });
    Array<int32_t> next;
    on(allocating, [&] { next = empty<int32_t>(queue_items); });
    on(second, [&] { next.fill(-1); });
    probe.expect("what the slow kernel read", out, all(8));
  }
}

void queued_copies(Probe& probe) {
  const Array<int32_t> a = warmed_up(0);
  const Array<int32_t> b = warmed_up(0);
  const Pinned<int32_t> in = pinned<int32_t>(queue_items);
  const Pinned<int32_t> out = pinned<int32_t>(queue_items);
  std::ranges::copy(tabulate(queue_items, [](int64_t k) { return static_cast<int32_t>(k); }), in.begin());
  const Queue mover(device());
  on(mover, [&] { a.flip(0).copy_from(in); });
  slow_step(b, a);
  on(mover, [&] { b.copy_to(out).wait(); });
  probe.require(std::ranges::equal(out, tabulate(queue_items, [](int64_t k) { return queue_items - k; })),
                "copies to and from pinned memory");

  std::vector<int32_t> plain = all(4);
  slow_step(b, a);
  a.copy_from(plain);
  std::ranges::fill(plain, 0);
  a.flip(0).copy_to(plain).wait();
  probe.require(plain == all(4), "copies to and from plain memory");
}

void graph(Probe& probe) {
  const Array<int32_t> a = warmed_up(0);
  const Array<int32_t> b = warmed_up(0);
  const Graph steps = record([&] {
    slow_step(b, a);
    const Array<int32_t> two = array(all(2));
    const Array<int32_t> sum = b.copy();
    probe.launch_groups({}, queue_items,
                        [&](const Group& g) { a[g.local()] = g.reduce(sum[g.local()], Max{}) * two[g.local()]; });
  });
  probe.expect("before a replay", a, all(0));
  const Queue other(device());
  steps.replay();
  on(other, [&] { steps.replay(); });
  steps.replay();
  probe.expect("after three", a, all(14));
}

}  // namespace

void add_queues(Cases& cases) {
  cases.push_back({"queues/automatic", automatic_order});
  cases.push_back({"queues/manual", manual_order});
  cases.push_back({.name = "queues/pool", .body = pool, .has_guard_zones = false});
  cases.push_back({"queues/copies", queued_copies});
  cases.push_back({"queues/graph", graph, {.group_size = queue_items}});
}

}  // namespace isokern::conformance
