// Cases for selection, segments and the rearranging functions, against plain loops on the host.
#include <algorithm>
#include <numeric>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/trees.hpp"

namespace isokern::conformance {
namespace {
namespace selection {

using Ints = std::vector<int32_t>;
using Places = std::vector<int64_t>;

Ints digits(int64_t count, int64_t base) {
  return tabulate(count, [=](int64_t k) { return static_cast<int32_t>(k * k * 7919 % 10007 % base); });
}

void compaction(Probe& probe, int64_t count) {
  const Ints values = digits(count, 100);
  const Array<int32_t> x = array(values);
  Ints kept;
  std::ranges::copy_if(values, std::back_inserter(kept), [](int32_t value) { return value > 60; });
  probe.expect("compress", compress(x > 60, x), kept);
  const auto [padded, found] = compress(x > 60, x, at_most(std::ssize(kept) + 3));
  probe.expect<int64_t>("its count with at_most", found, {std::ssize(kept)});
  kept.resize(kept.size() + 3);
  probe.expect("its result with at_most", padded, kept);
}

void positions(Probe& probe) {
  const Array<int32_t> x = array<int32_t>({0, 7, 0, 8, 0, 9}, {2, 3});
  probe.expect<int64_t>("flatnonzero", flatnonzero(x), {1, 3, 5});
  probe.expect<int64_t>("nonzero", nonzero(x)[1], {1, 0, 2});
  probe.expect<int64_t>("count_nonzero", count_nonzero(x, 1), {1, 2});
  probe.expect<int32_t>("partition", partition(x.reshape(-1) > 0, x.reshape(-1)).values, {7, 8, 9, 0, 0, 0});
}

void distinct(Probe& probe) {
  const Array<int32_t> x = array<int32_t>({5, 3, 5, 9, 3, 5});
  probe.expect<int32_t>("unique", unique(x), {3, 5, 9});
  const UniqueAll<int32_t> all = unique_all(x);
  probe.expect<int64_t>("the first positions", all.indices, {1, 0, 3});
  probe.expect<int64_t>("the inverse", all.inverse_indices, {1, 0, 1, 2, 0, 1});
  probe.expect<int64_t>("the counts", all.counts, {2, 3, 1});
  probe.expect<int32_t>("repeat", repeat(all.values, all.counts), {3, 3, 5, 5, 5, 9});
}

void ordering(Probe& probe) {
  const Ints keys = digits(700, 50);
  Ints order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  const Array<int32_t> places = array(order);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t k) { return keys[size_t(k)]; });
  const Array<int8_t> x = array(std::vector<int8_t>(keys.begin(), keys.end()));
  probe.expect("sort_by_key, descending", sort_by_key(x, places, descending).values, order);
  probe.expect("top_k", top_k(x, 20).indices, Places(order.begin(), order.begin() + 20));
}

void searching(Probe& probe) {
  const Array<int32_t> sorted = array<int32_t>({1, 3, 3, 3, 8});
  const Array<int32_t> x = array<int32_t>({0, 3, 4, 8, 9});
  probe.expect<int64_t>("searchsorted", searchsorted(sorted, x), {0, 1, 4, 4, 5});
  probe.expect<int64_t>("from the right", searchsorted(sorted, x, Side::right), {0, 4, 4, 5, 5});
  probe.expect<bool>("isin", isin(x, sorted), {false, true, false, true, false});
  probe.expect<int32_t>("partition", partition(x.flip(0), 1).at(0, 1), {3});
}

void indexing(Probe& probe) {
  const Array<int32_t> x = array<int32_t>({1, 2, 3, 4, 5, 6}, {2, 3});
  const Array<int32_t> at = array<int32_t>({2, 2, 0, -1}, {2, 2});
  probe.expect<int32_t>("take_along_axis", take_along_axis(x, at), {3, 3, 4, 6});
  put_along_axis(x, at, array<int32_t>({7, 8}));
  probe.expect<int32_t>("put_along_axis", x, {1, 2, 8, 7, 5, 8});
  put(x, at, array<int32_t>({9, 10, 11, 12}, {2, 2}));
  probe.expect<int32_t>("put", x, {11, 2, 10, 7, 5, 12});
}

void counting(Probe& probe) {
  const Ints values = digits(70000, 10);
  Places counts(10);
  for (const int32_t value : values) ++counts[size_t(value)];
  probe.expect("bincount", bincount(array(values)), counts);
  const Array<float> x = array(std::vector<float>(values.begin(), values.end()));
  probe.expect<int64_t>("histogram", histogram(x, 3).counts,
                        {counts[0] + counts[1] + counts[2], counts[3] + counts[4] + counts[5],
                         counts[6] + counts[7] + counts[8] + counts[9]});
}

void weighting(Probe& probe) {
  const Array<float> weights = array<float>({1e8, 1, -1e8, 4});
  probe.expect<float>("bincount", bincount(array<int32_t>({1, 1, 1, 0}), weights, 3), {4, 1, 0});
  probe.expect<float>("histogram", histogram(array<float>({1, 1.5, 2, 7}), array<float>({0, 1, 2}), weights).counts,
                      {0, 1});
}

/// The sum of a segment, in the order that docs/selection.md gives.
float segment_sum(std::span<const float> terms, size_t lanes, size_t longest_short) {
  if (terms.size() > longest_short) {
    std::vector<float> pieces;
    for (size_t k = 0; k < terms.size(); k += 2048)
      pieces.push_back(segment_sum(terms.subspan(k, std::min<size_t>(2048, terms.size() - k)), 32, SIZE_MAX));
    return segment_sum(pieces, 32, SIZE_MAX);
  }
  std::vector<float> partial(lanes);
  for (size_t k = 0; k < terms.size(); ++k) partial[k % lanes] += terms[k];
  return tree(partial, std::plus());
}

/// Segments of which most are shorter than `spread`, and two are long.
void segment_sums(Probe& probe, int64_t spread, size_t lanes, size_t longest_short) {
  Ints offsets = digits(2000, spread);
  offsets[0] = 0, offsets[7] = 700, offsets[900] = 300, offsets[1500] = 4500;
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  const std::vector<float> values = rough(offsets.back());
  probe.expect("segment_reduce", segment_reduce(array(values), array(offsets)), tabulate(1999, [&](int64_t k) {
                 return segment_sum({values.data() + offsets[size_t(k)], values.data() + offsets[size_t(k) + 1]}, lanes,
                                    longest_short);
               }));
}

void keyed(Probe& probe) {
  const Array<int32_t> keys = array<int32_t>({4, 4, 2, 4, 4, 4});
  const Array<int32_t> x = array<int32_t>({1, 2, 3, 6, 4, 5});
  probe.expect<int64_t>("scan_by_key", scan_by_key(keys, x), {1, 3, 3, 6, 10, 15});
  probe.expect<int32_t>("reduce_by_key", reduce_by_key(keys, x, Max{}).values, {2, 3, 6});
  probe.expect<int32_t>("segment_scan", segment_scan(x, array<int32_t>({0, 3, 3, 6}), Max{}), {1, 2, 3, 6, 6, 6});
}

void rearranging(Probe& probe) {
  const Array<int32_t> x = array<int32_t>({1, 2, 3, 4, 5, 6}, {2, 3});
  const Array<int32_t> row = x.at(0, 0);
  const auto expect = [&](const char* label, const Expr<int32_t>& got, const Ints& right) {
    probe.expect(label, got.eval(), right);
  };
  expect("roll", roll(x, {1, -1}, {0, 1}), {5, 6, 4, 2, 3, 1});
  expect("tile and repeat", tile(row, 2) * 10 + repeat(row, 2), {11, 21, 32, 12, 23, 33});
  expect("pad", pad(row, {1, 2}, 9) * 100 + pad(row, {1, 2}, PadMode::reflect) * 10 + pad(row, {1, 2}, PadMode::wrap),
         {923, 111, 222, 333, 921, 912});
  expect("tril, triu and eye", tril(x) * 100 + triu(x, 1) * 10 + eye<int32_t>(2, 3, 1), {100, 21, 30, 400, 500, 61});
  expect("diff, square and sign", diff(square(x)) * sign(diff(flip(x))), {-3, -5, -9, -11});
  expect("stack and meshgrid", stack({row, row}) - get<1>(meshgrid(row, arange<int32_t>(9, 0, -5))),
         {-8, -7, -6, -3, -2, -1});
  expect("tensordot", tensordot(x, x, 0, 0).at(0, 2), {27, 36, 45});
  probe.expect<int64_t>("vecdot and cumprod", (vecdot(x, row) + cumprod(x, 1).at(1, -1)).eval(), {20, 152});
}

void logarithms(Probe& probe) {
  const Array<float> x = array(rough(3 * 70), {3, 70}) * 0x1p-12F;
  probe.record("softmax", softmax(x));
  probe.record("log_softmax", log_softmax(x));
  probe.record("logsumexp", logsumexp(x, 1));
  probe.record("logaddexp and reciprocal", logaddexp(x, reciprocal(x)).eval());
  const float inf = HUGE_VALF;
  const Array<float> ends = array<float>({-inf, -inf, inf, 1, -inf, 0}, {3, 2});
  probe.expect<float>("logsumexp at infinities", logsumexp(ends, 1), {-inf, inf, 0});
  probe.expect<float>("softmax at infinities", softmax(ends.slice(0, 1, 3)), {1, 0, 0, 1});
  probe.expect<float>("linspace", linspace<float>(-1, 1, 11).slice(0, 1, 7), {-0.8F, -0.6F, -0.4F, -0.2F, 0, 0.2F});
}

}  // namespace selection
}  // namespace

void add_selection(Cases& cases) {
  using namespace selection;
  for (const int64_t count : {700, 40001})
    cases.push_back({"selection/compress/" + std::to_string(count), [=](Probe& probe) { compaction(probe, count); }});
  cases.push_back({"selection/compress/long", [](Probe& probe) { compaction(probe, 1200001); }, {.compiler = true}});
  cases.push_back({"selection/nonzero", positions});
  cases.push_back({"selection/unique", distinct});
  cases.push_back({"selection/top_k", ordering});
  cases.push_back({"selection/searchsorted", searching});
  cases.push_back({"selection/put", indexing});
  cases.push_back({"selection/histogram", counting, {.exact = true}});
  cases.push_back({"selection/weights", weighting, {.exact = true, .atomics64 = true}});
  cases.push_back({"selection/segments/1-lane", [](Probe& probe) { segment_sums(probe, 9, 1, 32); }, {.exact = true}});
  cases.push_back(
      {"selection/segments/8-lanes", [](Probe& probe) { segment_sums(probe, 50, 8, 256); }, {.exact = true}});
  cases.push_back({"selection/by-key", keyed});
  cases.push_back({"selection/rearranging", rearranging});
  cases.push_back({"selection/logarithms", logarithms, {.exact = true}});
}

}  // namespace isokern::conformance
