// Cases for the schedules: launches that are large enough for a thread to get several items, or a tile of them. No
// extent is a multiple of a tile's, and each output lies in a larger array, all of which is compared.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

/// An array of small numbers that repeat with a period of 113, which no tile has.
template <class T>
Array<T> numbers(const Shape& shape, int64_t seed = 0) {
  return array(tabulate(shape.size(), [&](int64_t k) { return static_cast<T>((k * 7 + seed) % 113); }), shape);
}

/// Launches whose read axis and write axis differ, with no row aligned.
void transposed_unaligned(Probe& probe) {
  const Shape shape{2, 37, 3, 19};
  const auto across = [&](const auto& array) { return array.permute({2, 3, 0, 1}); };
  const Shape stored{3, 19, 2, 37};
  const Array<int32_t> x = across(array(ramp<int32_t>(shape.size()), stored));
  const std::vector<int32_t> expected =
      tabulate(shape.size(), [](int64_t k) { return static_cast<int32_t>(k % 57 * 74 + k / 57); });
  const Array<int32_t> copy = Probe::filled<int32_t>(shape);
  probe.launch(shape, [&](const Index& i) { copy[i] = x[i]; });
  probe.expect("a copy", copy, expected);

  const Array<float> written = across(probe.output<float>("written across, with a branch", stored));
  probe.launch(shape, [&](const Index& i) {
    written[i] = cast<float>(select(i[1] > 0, x(i[0], i[1] - 1, i[2], i[3]), 5) / copy[i] + i);
    if_(i[3] % 3 == 0, [&] { written[i] += 0.5F; });
  });
  record_values(probe, shape, [&](const Index& i, const Outputs& out) {
    Val<int32_t> sum;
    for (const Int k : range(i[1] % 3)) sum += x[i] + cast<int32_t>(k);
    return_if(sum % 5 == 1);
    out("with a loop and an exit", sum);
  });
}

/// Launches whose write axis is short and continues contiguously along another axis, which a tile then covers too.
void permuted(Probe& probe) {
  const Array<std::complex<float>> x =
      array(ramp<std::complex<float>>(int64_t{17} * 5 * 3 * 19), {17, 5, 3, 19}) * std::complex<float>(1, 2);
  const Array<std::complex<float>> out = probe.output<std::complex<float>>("read across", {19, 3, 5, 17});
  probe.launch(out.shape(), [&](const Index& i) { out[i] = x.transpose()[i] + cast<float>(i); });

  const Array<int16_t> y = numbers<int16_t>(out.shape());
  const Array<int16_t> back = probe.output<int16_t>("written across", x.shape()).transpose();
  probe.launch(out.shape(), [&](const Index& i) { back[i] = y[i] - cast<int16_t>(i[1] + i); });
}

/// Transposes in which an axis at either end is short, so that a tile reaches over several.
template <class T>
void transposed_runs(Probe& probe) {
  const auto copy = [&](const char* label, const Shape& stored, const std::vector<int>& order) {
    const Array<T> x = numbers<T>(stored).permute(order);
    const Array<T> out = probe.output<T>(label, x.shape());
    probe.launch(x.shape(), [&](const Index& i) { out[i] = x[i] + cast<T>(i & 7); });
  };
  copy("both ends are short", {3, 23, 13, 5}, {3, 2, 1, 0});
  copy("both ends continue along one axis", {5, 211, 4}, {2, 1, 0});
  copy("a few lines are interleaved", {2, 3, 701}, {0, 2, 1});
}

/// Launches whose read axis and write axis differ, with every row aligned.
template <class T>
void transposed_aligned(Probe& probe) {
  const Shape shape{2, 67, 75};
  const auto along = [](const Array<T>& whole) { return whole.slice(1, 0, 67).slice(2, 0, 75); };
  const Array<T> x = along(numbers<T>({80, 2, 80}).permute({1, 2, 0}));
  const Array<T> y = along(numbers<T>({2, 80, 80}, 1));
  const Array<T> bias = numbers<T>(67, 2);
  const Array<T> out = along(probe.output<T>("read across", {2, 80, 80}));
  probe.launch(shape, [&](const Index& i) { out[i] = x[i] - y[i] + bias(i[1]); });
  const Array<T> back = along(probe.output<T>("written across", {80, 2, 80}).permute({1, 2, 0}));
  probe.launch(shape, [&](const Index& i) { back[i] = y[i] + cast<T>(i & 3); });
}

/// A skinny transpose, of 3 columns; and arrays in column-major order, which the order of the items then follows.
void columns(Probe& probe) {
  const Array<int32_t> points = numbers<int32_t>({1403, 3}).transpose();
  const Array<int32_t> rows = probe.output<int32_t>("few columns", points.shape());
  probe.launch(rows.shape(), [&](const Index& i) { rows[i] = points[i] + cast<int32_t>(i); });

  const Array<int32_t> x = numbers<int32_t>({19, 7, 41}).transpose();
  const Array<int32_t> y = numbers<int32_t>({19, 41, 7}).permute({1, 2, 0});
  const Array<int32_t> table = numbers<int32_t>(7, 1);
  const auto output = [&](const char* label) { return probe.output<int32_t>(label, {19, 7, 41}).transpose(); };
  const std::array out{output("column-major"), output("with coordinates"), output("with the item's number")};
  probe.launch(x.shape(), [&](const Index& i) { out[0][i] = x[i] + 1; });
  probe.launch(x.shape(), [&](const Index& i) { out[1][i] = y[i] * cast<int32_t>(i[0] - i[2]) + table[6 - i[1]]; });
  probe.launch(x.shape(), [&](const Index& i) { out[2][i] = x[i] + y.transpose()[i]; });
}

/// Exercises alignment peeling: rows start at every offset from a vector boundary, and the arrays are misaligned both
/// by the same amount and by different ones.
template <class T>
void offset_rows(Probe& probe) {
  const Shape stored{67, 83};
  const auto inside = [](const auto& whole, int64_t first) { return whole.slice(1, first, first + 70); };
  const Array<T> x = inside(numbers<T>(stored), 3);
  const Array<T> y = inside(numbers<T>(stored, 1), 4);
  const Array<int16_t> z = inside(numbers<int16_t>(stored, 2), 3);
  const Array<T> out = inside(probe.output<T>("rows", stored), 3);
  probe.launch(out.shape(), [&](const Index& i) { out[i] += x[i] - y[i] + cast<T>(z[i] + i % 5); });

  const Array<T> line = probe.output<T>("one line", 4200).slice(0, 1, 4198);
  probe.launch(line.shape(), [&](const Index& i) { line[i] = cast<T>(i % 101); });
}

void stencils(Probe& probe) {
  const Array<float> u = numbers<float>({35, 37, 41});
  const Array<float> next = probe.output<float>("seven points", u.shape());
  probe.launch({33, 35, 39}, [&](const Index& i) {
    const auto at = [&](int z, int y, int x) { return u(i[0] + z, i[1] + y, i[2] + x); };
    next(i[0] + 1, i[1] + 1, i[2] + 1) =
        at(0, 1, 1) - at(2, 1, 1) * at(1, 0, 1) + at(1, 2, 1) * at(1, 1, 0) - at(1, 1, 2);
  });

  const Array<uint8_t> board = numbers<uint8_t>({71, 67});
  const Array<uint8_t> after = probe.output<uint8_t>("guarded, with a branch", board.shape());
  probe.launch(board.shape(), [&](const Index& i) {
    const Val<uint8_t> above = select(i[0] > 0, board(i[0] - 1, i[1]), uint8_t{9});
    const Val<uint8_t> here = board(i[0], i[1]);
    const Val<uint8_t> below = select(i[0] < 70, board(i[0] + 1, i[1]), uint8_t{9});
    if_(here % 3 > 0, [&] { after[i] = above + here * below + cast<uint8_t>(i); });
  });
}

/// Each item writes an element of its own, but adjacent items do not write adjacent elements. `+=` shows a second
/// visit.
void scattered(Probe& probe) {
  const Array<int32_t> x = numbers<int32_t>({51, 101}, 1);
  const Array<int32_t> out = probe.output<int32_t>("rolled, and dealt", {2, 50, 128});
  const auto both = [&](const Index& i) { return x(i[0], i[1]) + x(i[0] + 1, i[1]) + 1; };
  probe.launch({50, 101}, [&](const Index& i) { out(0, i[0], (i[1] + 50) % 101) += both(i); });
  probe.launch({50, 101}, [&](const Index& i) { out(1, i[0], i[1] / 2 + i[1] % 2 * 64) += both(i); });
}

/// Rows that are too short to fill a warp or a vector.
void short_rows(Probe& probe) {
  for (const Shape& shape : {Shape{1501, 3}, Shape{23, 41, 5}}) {
    const Array<float> x = numbers<float>(shape);
    const Array<float> scales = numbers<float>(shape[-1], 1);
    record_values(probe, shape, [&](const Index& i, const Outputs& out) {
      out("scaled", x[i] * scales(i[-1]) + cast<float>(i[0] * 7 - i));
      out("with a rare branch", sin(x[i] * select(i[0] == 17, 1e30F, 1.0F)));
    });
  }
}

}  // namespace

void add_schedules(Cases& cases) {
  cases.push_back({"schedules/turned", transposed_unaligned});
  cases.push_back({"schedules/permuted", permuted});
  cases.push_back({"schedules/columns", columns});
  const auto add = [&]<class T>(T) {
    cases.push_back({"schedules/turned-aligned/" + type_name<T>(), transposed_aligned<T>});
    cases.push_back({"schedules/turned-runs/" + type_name<T>(), transposed_runs<T>});
    cases.push_back({"schedules/offset-rows/" + type_name<T>(), offset_rows<T>});
  };
  add(uint8_t{});
  add(int16_t{});
  add(float{});
  add(int64_t{});
  cases.push_back({"schedules/stencils", stencils});
  cases.push_back({"schedules/scattered", scattered});
  cases.push_back({"schedules/short-rows", short_rows, needs_for<float>});
}

}  // namespace isokern::conformance
