// Cases for indexing. Every item must reach its own element and no other, at every rank and through every kind of view.
#include <algorithm>
#include <numeric>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

enum class Layout : uint8_t { contiguous, transposed, flipped, stepped, padded };
constexpr std::array layout_names{"contiguous", "transposed", "flipped", "stepped", "padded"};

/// Odd extents, with a 1 among them, and a last one that is no multiple of any vector's length.
std::vector<int64_t> awkward_extents(int rank) {
  constexpr std::array<int64_t, 8> inner{37, 3, 5, 1, 2, 2, 1, 2};
  std::vector<int64_t> extents(static_cast<size_t>(rank), 1);
  for (size_t back = 0; back < (rank > 8 ? 3 : extents.size()); ++back)
    extents.rbegin()[std::ptrdiff_t(back)] = inner[back];
  if (rank == 1) extents[0] = 1031;
  if (rank > 8) extents[0] = extents[extents.size() / 2] = 2;
  return extents;
}

/// A view with a guard zone on each side, made with the view functions, and the offset in `base` at which the host
/// expects each of its elements.
struct GuardedView {
  Array<int32_t> base;
  Array<int32_t> view;
  std::vector<size_t> offsets;
};

std::vector<size_t> list_offsets(const std::vector<int64_t>& extents, const std::vector<int64_t>& strides,
                                 int64_t first) {
  std::vector<size_t> offsets{static_cast<size_t>(first)};
  for (size_t d = 0; d < extents.size(); ++d) {
    std::vector<size_t> finer;
    for (const size_t offset : offsets) {
      for (int64_t k = 0; k < extents[d]; ++k) finer.push_back(offset + static_cast<size_t>(k * strides[d]));
    }
    offsets = std::move(finer);
  }
  return offsets;
}

GuardedView make_guarded(const std::vector<int64_t>& extents, Layout layout) {
  constexpr int64_t guard = 64;
  std::vector<int64_t> stored = extents;
  if (layout == Layout::transposed) std::ranges::reverse(stored);
  if (layout == Layout::stepped) stored.back() *= 2;
  if (layout == Layout::padded) stored.back() += 4 - stored.back() % 4;
  std::vector<int64_t> strides(stored.size());
  std::exclusive_scan(stored.rbegin(), stored.rend(), strides.rbegin(), int64_t{1}, std::multiplies());

  const int64_t size = Shape(stored).size();
  GuardedView result{array(ramp<int32_t>(size + 2 * guard)), {}, {}};
  result.view = result.base.slice(0, guard, guard + size).reshape(stored);
  int64_t first = guard;
  if (layout == Layout::transposed) {
    result.view = result.view.transpose();
    std::ranges::reverse(strides);
  } else if (layout == Layout::flipped) {
    result.view = result.view.flip(-1);
    first += extents.back() - 1;
    strides.back() = -1;
  } else if (layout == Layout::stepped) {
    result.view = result.view.slice(-1, 1, stored.back(), 2);
    first += 1;
    strides.back() = 2;
  } else if (layout == Layout::padded) {
    result.view = result.view.slice(-1, 0, extents.back());
  }
  result.offsets = list_offsets(extents, strides, first);
  return result;
}

enum class Access : uint8_t { linear, coordinates, computed };
constexpr std::array access_names{"linear", "coordinates", "computed"};

/// Updates each element of a view once. `+=` shows an element that is visited twice, and the source's distinct values
/// show a wrong read.
void visit_each(Probe& probe, const std::vector<int64_t>& extents, Layout layout, Access access) {
  const GuardedView in = make_guarded(extents, layout);
  const GuardedView out = make_guarded(extents, layout);
  const int64_t last = out.view.size() - 1;
  probe.launch(out.view.shape(), [&](const Index& i) {
    if (access == Access::linear) {
      out.view[i] += in.view[i] * 3 + cast<int32_t>(i);
    } else if (access == Access::coordinates) {
      out.view(i.coords()) += in.view(i.coords()) * 3 + cast<int32_t>(i);
    } else {
      Index mirror = i;
      mirror = param(last) - i;
      out.view[mirror] += in.view(mirror.coords()) * 3 + cast<int32_t>(mirror);
    }
  });

  std::vector<int32_t> expected = ramp<int32_t>(out.base.size());
  for (size_t k = 0; k < out.offsets.size(); ++k)
    expected[out.offsets[k]] += static_cast<int32_t>(in.offsets[k] * 3 + k);
  probe.expect("the view and its surroundings", out.base, expected);
}

void add_ranks(Cases& cases, Access access, std::initializer_list<int> ranks) {
  for (const int rank : ranks) {
    for (size_t layout = 0; layout < (rank == 0 ? 1 : layout_names.size()); ++layout) {
      const Case test{
          std::string("index/") + access_names.at(static_cast<size_t>(access)) + "/rank" + std::to_string(rank) + '/' +
              layout_names.at(layout),
          [=](Probe& probe) { visit_each(probe, awkward_extents(rank), static_cast<Layout>(layout), access); }};
      // The general variant is one kernel for each rank, and a slow one to compile at the highest.
      if (rank <= 4 || rank == 8 || (rank == 64 && access == Access::linear)) {
        add_both_variants(cases, test);
      } else {
        cases.push_back(test);
      }
    }
  }
}

/// Shapes with an extent of 1, and with more than 65535 groups' worth along one axis.
void lopsided(Probe& probe) {
  for (const Shape& shape : {Shape{1, 4096}, Shape{4096, 1}, Shape{1, 4096, 1}, Shape{2, 70001}, Shape{70001, 2}}) {
    const Array<int32_t> visits = Probe::filled<int32_t>(shape, 0);
    probe.launch(shape, [&](const Index& i) { visits(i.coords()) += cast<int32_t>(i[0] + i[-1] * 2); });
    const std::vector<int32_t> expected = tabulate(shape.size(), [&](int64_t k) {
      return static_cast<int32_t>(k / (shape.size() / shape[0]) + k % shape[-1] * 2);
    });
    probe.expect(to_string(shape), visits, expected);
  }
}

/// Arrays whose shapes are not the launch's: broadcast, permuted, reshaped, and reached with offsets.
void other_shapes(Probe& probe) {
  const Shape shape{5, 6, 36};
  const Array<int32_t> cube = array(ramp<int32_t>(int64_t{7} * 8 * 40), {7, 8, 40});
  const Array<int32_t> line = array(ramp<int32_t>(40));
  record_values(probe, shape, [&](const Index& i, const Outputs& out) {
    out("broadcast along the last axis", line.slice(0, 0, 6).reshape({6, 1}).broadcast_to(shape)[i]);
    out("broadcast along the others", line.slice(0, 0, 36).broadcast_to(shape)[i]);
    out("one coordinate", line(i[1]));
    out("repeated coordinate", cube(i[0], i[0], i[2]));
    out("swapped coordinates", cube(i[1], i[0], i[2]));
    out("a larger array, linearly", cube[i]);
    out("a strided array of another shape", cube.transpose()[i]);
    out("stencil", cube(i[0] + 2, i[1] + 1, i[2] + 4) - cube(i[0], i[1], i[2] + 1));
    out("gather", line[cube[i] % 40]);
  });
}

/// Many selects between two elements, of which the one not taken may be out of range. A GPU loads only the one taken.
void selected_elements(Probe& probe) {
  constexpr int n = 67;
  const Array<float> x = array(ramp<float>(n));
  record_values(probe, n, [&](const Index& i, const Outputs& out) {
    Val<float> sum = 0;
    for (int k = 1; k <= 20; ++k) sum = sum * 0.5F + select(i < k, x[i + (n - k)], x[i - k]);
    out("a periodic stencil", sum);
  });
}

constexpr int64_t far_stride = (int64_t{1} << 32) + 8;

/// Two elements more than 2^32 apart. The memory between them is never touched, so on a CPU it costs nothing.
void far_apart(Probe& probe) {
  const Array<uint8_t> whole = empty<uint8_t>(far_stride + 1);
  const std::vector<uint8_t> start = ramp<uint8_t>(9);
  whole.slice(0, 0, 9).copy_from(std::span(start)).wait();
  whole.slice(0, far_stride, far_stride + 1).copy_from(std::span(start).last(1)).wait();
  const Array<uint8_t> ends = whole.slice(0, 0, far_stride + 1, far_stride);
  probe.launch(2, [&](const Index& i) { ends[i] += cast<uint8_t>(i) + 100; });
  probe.expect<uint8_t>("the first elements", whole.slice(0, 0, 9), {100, 1, 2, 3, 4, 5, 6, 7, 8});
  probe.expect<uint8_t>("the last element", whole.slice(0, far_stride, far_stride + 1), {109});
}

}  // namespace

void add_index(Cases& cases) {
  add_ranks(cases, Access::linear, {0, 1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64});
  add_ranks(cases, Access::coordinates, {0, 1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64});
  add_ranks(cases, Access::computed, {0, 1, 2, 3, 6});
  add_both_variants(cases, {"index/lopsided", lopsided});
  add_both_variants(cases, {"index/other-shapes", other_shapes});
  add_both_variants(cases, {"index/selected-elements", selected_elements});
  cases.push_back({.name = "index/far-apart",
                   .body = far_apart,
                   .needs = {.allocation_bytes = far_stride + 1},
                   .has_guard_zones = false});
}

}  // namespace isokern::conformance
