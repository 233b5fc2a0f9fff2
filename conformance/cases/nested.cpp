// Cases for parallelism inside a group or an item: tiles that part, and parallel loops.
#include <isokern/parallel.hpp>
#include <isokern/values/linalg.hpp>

#include "conformance/cases/cases.hpp"
#include "conformance/fuzz/fuzz.hpp"

namespace isokern::conformance {
namespace {

/// A sparse matrix with rows of very different lengths, some of them empty.
struct Rows {
  static constexpr int64_t count = 45;

  Rows() {
    for (int64_t row = 0; row < count; ++row)
      starts.push_back(starts.back() + static_cast<int32_t>(row * row * 7 % 11 * row % 150));
    values = tabulate(starts.back(), [](int64_t k) { return static_cast<float>(k * k % 97 - 40) / 7; });
  }

  [[nodiscard]] std::span<const float> operator[](int64_t row) const {
    return {values.begin() + starts[static_cast<size_t>(row)], values.begin() + starts[static_cast<size_t>(row) + 1]};
  }

  std::vector<int32_t> starts{0};
  std::vector<float> values;
};

/// The sum in the order of a parallel reduction.
float sum_by_lanes(std::span<const float> terms, int lanes) {
  std::vector<float> partials(static_cast<size_t>(lanes));
  for (size_t k = 0; k < terms.size(); ++k) partials[k % partials.size()] += terms[k];
  for (size_t count = partials.size() / 2; count > 0; count /= 2) {
    for (size_t k = 0; k < count; ++k) partials[k] = partials[2 * k] + partials[2 * k + 1];
  }
  return partials[0];
}

/// Each tile has a row of its own, and those with none leave.
void tile_for_each_row(Probe& probe, int group, int tile) {
  const Rows rows;
  const Array<int32_t> starts = array(rows.starts);
  const Array<float> values = array(rows.values);
  const Array<float> sums = Probe::filled<float>(Rows::count);
  const int tiles = group / tile;
  probe.launch_groups(Rows::count / tiles + 1, group, [&](const Group& g) {
    const Tile t = g.tile(tile);
    const Int row = g.index() * tiles + t.index();
    return_if(row >= Rows::count);
    Val<float> sum;
    for (const Int& k : range(starts[row], starts[row + 1], tile))
      sum += t.reduce(select(k + t.local() < starts[row + 1], values[k + t.local()], 0), Sum{});
    if_(t.local() == 0, [&] { sums[row] = sum; });
  });
  probe.expect("the sums", sums, tabulate(Rows::count, [&](int64_t row) {
                 float sum = 0;
                 for (size_t k = 0; k < rows[row].size(); k += static_cast<size_t>(tile))
                   sum += sum_by_lanes(rows[row].subspan(k, std::min(rows[row].size() - k, static_cast<size_t>(tile))),
                                       tile);
                 return sum;
               }));
}

/// One lane of one tile reads out of range, in a loop that only the failure ends.
void failure_among_tiles(Probe& probe) {
  const Array<int32_t> next = array<int32_t>({1, 2, 3, -1, 5, 6, 7, 99});
  const Array<int32_t> out = Probe::filled<int32_t>(64);
  try {
    probe.launch_groups(1, 64, [&](const Group& g) {
      const Tile t = g.tile(8);
      Val<int32_t> at = select(g.local() == 43, 4, cast<int32_t>(t.index() % 3));
      while_([&] { return t.any(at >= 0); }, [&] { at = select(at >= 0, next[at] | select(at > 7, 99, 0), at); });
      out[g.local()] = t.reduce(at, Sum{});
    });
    static_cast<void>(out.to_vector());
    probe.require(false, "the launch has not failed");
  } catch (const KernelError& error) {
    probe.require(std::string_view(error.what()).find("item 43") != std::string_view::npos, error.what());
  }
}

void row_sums(Probe& probe, int width) {
  const Rows rows;
  const Array<int32_t> starts = array(rows.starts);
  const Array<float> values = array(rows.values);
  const Array<float> sums = Probe::filled<float>({5, 9}, 1);
  probe.launch(sums.shape(), [&](const Index& i) {
    sums(i[0], i[1]) *= parallel_reduce(
        starts[i], starts[i + 1], [&](const Int& k) { return values[k]; }, Sum{}, lanes(width));
  });
  probe.expect("the sums", sums, tabulate(Rows::count, [&](int64_t row) { return sum_by_lanes(rows[row], width); }));
}

/// Loops of one item that follow each other, and effects between them.
void phases(Probe& probe) {
  const Rows rows;
  const Array<int32_t> starts = array(rows.starts);
  const Array<float> values = array(rows.values);
  const Array<float> shifted = Probe::filled<float>(values.shape());
  const Array<float> tops = Probe::filled<float>(Rows::count, 0);
  const Array<int32_t> visits = array<int32_t>({0});
  probe.launch(Rows::count, [&](const Index& i) {
    const Int first = starts[i];
    const Int end = starts[i + 1];
    return_if(first == end);
    atomic_add(visits[0], 1);
    tops[i] = parallel_reduce(
        first, end, [&](const Int& k) { return values[k]; }, Max{});
    parallel_for(
        first, end, [&](const Int& k) { shifted[k] = values[k] - tops[i]; }, lanes(32));
    parallel_for(first, end, [&](const Int& k) { values[k] = shifted[first + end - 1 - k]; });
  });
  std::vector<float> expected;
  int32_t filled = 0;
  for (int64_t row = 0; row < Rows::count; ++row) {
    filled += rows[row].empty() ? 0 : 1;
    for (size_t k = rows[row].size(); k-- > 0;) expected.push_back(rows[row][k] - std::ranges::max(rows[row]));
  }
  probe.expect("the reversed rows", values, expected);
  probe.expect<int32_t>("the count of rows", visits, {filled});
}

}  // namespace

void add_nested(Cases& cases) {
  for (const auto& [group, tile] : {std::pair(128, 32), std::pair(64, 8), std::pair(12, 4)}) {
    Needs needs = needs_for<float>;
    needs.group_size = group;
    cases.push_back({"nested/tiles/rows/" + std::to_string(tile),
                     [=](Probe& probe) { tile_for_each_row(probe, group, tile); }, needs});
  }
  cases.push_back({"nested/tiles/failure", failure_among_tiles, {.group_size = 64}});
  for (uint64_t seed = 0; seed < 7; ++seed)
    cases.push_back({"nested/tiles/random/" + std::to_string(seed),
                     [=](Probe& probe) { fuzz_tiles(probe, seed); },
                     {.group_size = 64}});
  for (const int width : {1, 8, 32})
    add_both_variants(cases, {"nested/loops/sums/" + std::to_string(width),
                              [=](Probe& probe) { row_sums(probe, width); }, needs_for<float>});
  cases.push_back({"nested/loops/phases", phases, needs_for<float>});
  for (uint64_t seed = 0; seed < 3; ++seed)
    cases.push_back({"nested/loops/random/" + std::to_string(seed),
                     [=](Probe& probe) { fuzz_values(probe, seed); },
                     {.atomics64 = true}});
}

}  // namespace isokern::conformance
