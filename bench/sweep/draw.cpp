// Sizes are drawn as logarithms in eighths of a bit. Only integer arithmetic and the engine's raw output are used,
// since the standard's distributions and `pow` differ between machines.
#include "bench/sweep/draw.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "bench/sweep/job.hpp"

namespace isokern::bench::sweep {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Operand, type, shape, low, high, view, axes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Call, family, function, type, operands, shape, axes, stride, groups, fast)

namespace {

constexpr int bit = 8;  // the logarithm of 2

int64_t power_of(int logarithm) {
  constexpr std::array<int64_t, bit> fractions{256, 279, 304, 332, 362, 395, 431, 470};
  return (fractions[static_cast<size_t>(logarithm % bit)] << (logarithm / bit)) >> 8;
}

int64_t product_of(const Extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

bool is_integer(const std::string& type) { return type[0] == 'i' || type[0] == 'u'; }
bool is_narrow_float(const std::string& type) { return type.ends_with("f16"); }

class Drawer {
 public:
  Drawer(uint64_t seed, bool quick) : engine_(seed), quick_(quick) {}

  std::vector<Call> run() {
    struct Family {
      const char* name;
      int calls;
      void (Drawer::*draw)(Call&);
    };
    constexpr std::array<Family, 18> families{{{"math", 24, &Drawer::elementwise},
                                               {"activation", 6, &Drawer::elementwise},
                                               {"arithmetic", 24, &Drawer::elementwise},
                                               {"move", 24, &Drawer::move},
                                               {"make", 4, &Drawer::make},
                                               {"random", 6, &Drawer::make},
                                               {"reduce", 44, &Drawer::reduce},
                                               {"scan", 12, &Drawer::scan},
                                               {"sort", 14, &Drawer::sort},
                                               {"matmul", 22, &Drawer::matmul},
                                               {"dense", 4, &Drawer::dense},
                                               {"conv2d", 6, &Drawer::conv2d},
                                               {"chain", 10, &Drawer::chain},
                                               {"select", 10, &Drawer::select},
                                               {"rearrange", 7, &Drawer::rearrange},
                                               {"logits", 4, &Drawer::scan},
                                               {"fft", 6, &Drawer::fourier},
                                               {"sparse", 3, &Drawer::sparse}}};
    std::vector<Call> calls;
    for (const auto& [name, full_count, draw] : families) {
      const int count = quick_ ? (full_count + 4) / 5 : full_count;
      const std::vector<int> strata = permutation(count);
      const std::vector<std::string> functions = functions_of(name);
      const std::vector<int> deck = permutation(static_cast<int>(functions.size()));
      for (size_t k = 0; k < strata.size(); ++k) {
        Call& call = calls.emplace_back(Call{name, functions[static_cast<size_t>(deck[k % deck.size()])], ""});
        while (!takes(call.family, call.function, call.type)) call.type = any_type();
        const int range = (quick_ ? 20 * bit : 26 * bit + 5) - 10 * bit;  // from 10^3 to 10^6, or to 10^8
        size_ = 10 * bit + (strata[k] * range + below(range)) / count;
        (this->*draw)(call);
      }
    }
    return calls;
  }

 private:
  int below(int count) { return static_cast<int>(engine_() % static_cast<uint64_t>(count)); }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int count) { return below(count) == 0; }

  std::vector<int> permutation(int count) {
    std::vector<int> order(static_cast<size_t>(count));
    std::iota(order.begin(), order.end(), 0);
    for (; count > 1; --count)
      std::swap(order[static_cast<size_t>(count - 1)], order[static_cast<size_t>(below(count))]);
    return order;
  }

  std::string any_type() {
    constexpr std::array<std::pair<const char*, int>, 15> weights{{{"f32", 34},
                                                                   {"f64", 14},
                                                                   {"f16", 8},
                                                                   {"bf16", 8},
                                                                   {"i32", 8},
                                                                   {"i64", 6},
                                                                   {"u8", 4},
                                                                   {"i8", 3},
                                                                   {"bool", 3},
                                                                   {"c64", 3},
                                                                   {"c128", 2},
                                                                   {"i16", 2},
                                                                   {"u32", 2},
                                                                   {"u64", 2},
                                                                   {"u16", 1}}};
    int left = below(100);
    return std::ranges::find_if(weights, [&](const auto& type) { return (left -= type.second) < 0; })->first;
  }

  /// A third of the extents are powers of two, a third are multiples of 8 if they are long, and a third are odd.
  int64_t extent(int logarithm) {
    const int64_t plain = power_of(logarithm);
    const int kind = below(3);
    if (kind == 0) return int64_t{1} << ((logarithm + bit / 2) / bit);
    return kind == 2 ? plain | 1 : plain > 16 ? (plain + 4) / 8 * 8 : plain;
  }

  /// Shares the size among 1 to 5 axes. One in three shapes has an axis of at most 8.
  Extents shape(int least_rank = 1) {
    std::vector<int> shares(static_cast<size_t>(between(least_rank, 5)));
    for (int& share : shares) share = between(1, 8);
    const std::vector<int> order = permutation(static_cast<int>(shares.size()));
    const bool is_skinny = shares.size() > 1 && one_in(3);
    Extents extents(shares.size());
    int left = size_;
    for (size_t k = 0; k < shares.size(); ++k) {
      const int total = std::accumulate(shares.begin() + static_cast<ptrdiff_t>(k), shares.end(), 0);
      const int logarithm = is_skinny && k == 0 ? between(bit, 3 * bit) : left * shares[k] / total;
      const int64_t chosen = extents[static_cast<size_t>(order[k])] = extent(logarithm);
      for (int taken = 0; power_of(taken + 1) <= chosen && left > 0; ++taken) --left;
    }
    return extents;
  }

  Operand operand(const std::string& type, const Extents& extents) {
    Operand made{type, extents};
    if (is_integer(type)) made.low = type[0] == 'i' ? -100 : 0, made.high = 100;
    const int rank = static_cast<int>(extents.size());
    const int kind = below(10);
    if (kind < 2 && rank > 1) {
      made.view = "transposed";
      while (std::ranges::is_sorted(made.axes)) made.axes = permutation(rank);
    } else if (kind >= 2 && kind < (rank > 1 ? 5 : 4)) {
      made.view = std::array{"sliced", "strided", "broadcast"}[static_cast<size_t>(kind - 2)];
      made.axes = {below(rank)};
    }
    return made;
  }

  static void set_range(Call& call, double low, double high) {
    for (Operand& each : call.operands) each.low = low, each.high = high;
  }

  void elementwise(Call& call) {
    const Extents extents = shape();
    for (int k = 0; k < count_operands(call); ++k) {
      Extents own = extents;
      if (k > 0 && one_in(3)) own[static_cast<size_t>(below(static_cast<int>(own.size())))] = 1;
      call.operands.push_back(operand(call.type, own));
    }
    if (call.family == "math") call.function == "acosh" ? set_range(call, 1, 9) : set_range(call, 0.0625, 0.9375);
    if (is_integer(call.type) && call.operands.size() > 1) call.operands[1].low = 1, call.operands[1].high = 8;
  }

  void move(Call& call) {
    Extents extents = shape();
    std::string type = call.type;
    while (call.function == "cast" && (type == call.type || !takes(call.family, call.function, type)))
      type = any_type();
    call.operands = {operand(type, extents)};
    if (call.function == "cast") return set_range(call, 0, 100);
    if (call.function == "copy") return;
    call.axes = {below(static_cast<int>(extents.size()))};
    int64_t& along = extents[static_cast<size_t>(call.axes[0])];
    const auto length = static_cast<double>(along);
    along = std::max<int64_t>(along * between(1, 8) / 8, 1);
    call.operands.push_back(call.function == "take" ? Operand{"i64", {along}, 0, length} : operand(type, extents));
  }

  void make(Call& call) { call.shape = call.function == "arange" ? Extents{extent(size_)} : shape(); }

  void reduce(Call& call) {
    const Extents extents = shape();
    call.operands = {operand(call.type, extents)};
    const int rank = static_cast<int>(extents.size());
    call.axes = permutation(rank);
    const bool takes_all = call.function == "dot" || one_in(4);
    const bool takes_one = call.function.starts_with("arg") || !one_in(3);
    if (!takes_all) call.axes.resize(static_cast<size_t>(takes_one ? 1 : between(1, rank)));
    std::ranges::sort(call.axes);
    if (call.function == "dot") call.operands.push_back(operand(call.type, extents));
    // A long product must neither vanish nor wrap.
    if (call.function == "prod" && !is_integer(call.type)) set_range(call, 1 - 0x1p-12, 1 + 0x1p-12);
    if (call.function == "prod" && is_integer(call.type))
      call.type[0] == 'i' ? set_range(call, -1, 0) : set_range(call, 1, 2);
  }

  /// Half of the scans and sorts run along the last axis.
  void scan(Call& call) {
    call.operands = {operand(call.type, shape())};
    const int rank = static_cast<int>(call.operands[0].shape.size());
    call.axes = {one_in(2) ? rank - 1 : below(rank)};
  }

  void sort(Call& call) {
    scan(call);
    if (!is_integer(call.type)) return;
    // Keys fill their type, as far as a double holds them.
    const auto count = static_cast<double>(int64_t{1} << std::min(std::stoi(call.type.substr(1)), 52));
    call.type[0] == 'i' ? set_range(call, -count / 2, count / 2) : set_range(call, 0, count);
  }

  /// Whether a product with arrays of these sizes has the size that was drawn, and would end within seconds.
  [[nodiscard]] bool fits(std::initializer_list<int64_t> sizes, int64_t multiplications) const {
    const int64_t largest = std::max(sizes);
    return largest >= power_of(size_ - bit / 2) && largest <= power_of(size_ + bit / 2) &&
           multiplications <= int64_t{1} << (quick_ ? 28 : 36);
  }

  void matmul(Call& call) {
    const bool has_batch = one_in(3);
    const int vector = below(10);  // 0 makes the left operand a vector, and 1 the right one
    int64_t batch = 1, m = 1, k = 1, n = 1;
    while (std::max({batch * m, batch * k, batch * n}) > power_of(size_ + bit) ||
           !fits({batch * m * k, batch * k * n, batch * m * n}, 0) || !fits({power_of(size_)}, batch * m * k * n)) {
      const auto side = [&] { return extent(between(bit, size_ - bit)); };
      batch = has_batch ? side() : 1;
      m = vector == 0 ? 1 : side(), k = side(), n = vector == 1 ? 1 : side();
    }
    Extents left{m, k}, right{k, n};
    if (has_batch) left.insert(left.begin(), batch), right.insert(right.begin(), one_in(3) ? 1 : batch);
    call.operands = {operand(call.type, left), operand(call.type, right)};
    if (is_integer(call.type)) set_range(call, 0, 4);
    call.fast = is_narrow_float(call.type);
  }

  void dense(Call& call) {
    int64_t batch = 1, in = 1, out = 1;
    while (!fits({batch * in, batch * out, in * out}, batch * in * out))
      batch = extent(between(0, size_)), in = extent(between(2 * bit, 11 * bit)), out = extent(between(0, 11 * bit));
    call.operands = {operand(call.type, {batch, in}), {call.type, {out, in}}, {call.type, {out}}};
    call.fast = is_narrow_float(call.type);
  }

  void conv2d(Call& call) {
    const int64_t side = std::array{1, 3, 3, 3, 5, 7}[static_cast<size_t>(below(6))];
    const bool is_depthwise = one_in(6);
    call.stride = one_in(4) ? 2 : 1;
    Extents images{1, 1, 1, 1}, filters = images;
    const auto outputs = [&] { return product_of(images) / images[1] * filters[0] / call.stride / call.stride; };
    while (!fits({product_of(images), product_of(filters), outputs()}, outputs() * product_of(filters) / filters[0])) {
      images = {extent(between(0, 8 * bit)), extent(between(0, 9 * bit)), extent(between(3 * bit, 9 * bit)), 0};
      images[3] = images[2];
      filters = {is_depthwise ? images[1] : extent(between(0, 9 * bit)), is_depthwise ? 1 : images[1], side, side};
    }
    call.groups = static_cast<int>(images[1] / filters[1]);
    call.operands = {{call.type, images}, {call.type, filters}, {call.type, {filters[0]}}};
    if (one_in(4)) call.operands[0].view = "transposed", call.operands[0].axes = {0, 2, 3, 1};
    call.fast = true;
  }

  void chain(Call& call) {
    const Extents extents = shape(2);
    call.operands = {operand(call.type, extents)};
    if (call.function.starts_with("layer_norm"))
      call.operands.insert(call.operands.end(), 2, {call.type, {extents.back()}});
    if (call.function == "blend" || call.function == "grad")
      return call.operands.push_back(operand(call.type, extents));
    call.axes = {static_cast<int>(extents.size()) - 1};
  }

  void select(Call& call) {
    const std::string& function = call.function;
    if (function == "segment_sum") {
      const int64_t length = extent(size_);
      call.operands = {operand(call.type, {length}),
                       {"i64", {extent(between(bit, size_ - bit))}, 0, double(length), "sorted"}};
      return;
    }
    const Extents extents = shape();
    if (function == "top_k" || function == "sort_by_key" || function == "take_along_axis") {
      scan(call);
      const Extents own = call.operands[0].shape;
      if (function == "sort_by_key") call.operands.push_back(operand(call.type, own));
      if (function == "take_along_axis") call.operands.push_back({"i64", own, 0, double(own[size_t(call.axes[0])])});
      return;
    }
    call.operands = {operand(call.type, extents)};
    if (function == "bincount") set_range(call, 0, 100);
    if (function == "searchsorted")
      call.operands.push_back(operand(call.type, {extent(between(bit, size_ - 3 * bit))}));
  }

  void rearrange(Call& call) {
    call.operands = {operand(call.type, shape(call.function == "tril" ? 2 : 1))};
    if (call.function != "tril") call.axes = {below(static_cast<int>(call.operands[0].shape.size()))};
  }

  /// A length with a large prime factor takes scratch of up to twelve times its size, so these stop at 3 * 10^7.
  void fourier(Call& call) {
    size_ = std::min(size_, 25 * bit);
    do {
      scan(call);
    } while (call.operands[0].shape[size_t(call.axes[0])] < 2);
  }

  void sparse(Call& call) {
    const int in_row = between(bit, std::min(9 * bit, size_ / 2));
    const Extents extents{extent(size_ - in_row), extent(in_row)};
    call.operands = {
        {call.type, extents}, {"i32", extents, 0, double(extents[0]), "sorted"}, {call.type, {extents[0]}}};
  }

  std::mt19937_64 engine_;
  bool quick_;
  int size_ = 0;  // the logarithm of the elements of the call that is being drawn
};

}  // namespace

Extents Operand::stored_shape() const {
  Extents stored = shape;
  for (size_t k = 0; k < axes.size(); ++k) {
    const auto axis = static_cast<size_t>(axes[k]);
    if (view == "transposed") stored[k] = shape[axis];
    if (view == "sliced") stored[axis] += 3;
    if (view == "strided") stored[axis] *= 2;
    if (view == "broadcast") stored[axis] = 1;
  }
  return stored;
}

std::string Call::description() const {
  std::string text = fmt::format("{} {}", function, type);
  if (operands.empty()) text += fmt::format(" ({})", fmt::join(shape, ", "));
  for (const Operand& operand : operands) {
    text += fmt::format(" {}({})", operand.type == type ? "" : operand.type, fmt::join(operand.shape, ", "));
    if (operand.view != "plain") text += fmt::format(" {} {}", operand.view, fmt::join(operand.axes, ""));
  }
  if (!axes.empty()) text += fmt::format(", along {}", fmt::join(axes, ""));
  if (stride > 1) text += fmt::format(", stride {}", stride);
  return text + (fast ? ", fast" : "");
}

std::string Call::json() const { return nlohmann::json(*this).dump(); }

std::vector<Call> draw_calls(uint64_t seed, bool quick) { return Drawer(seed, quick).run(); }

}  // namespace isokern::bench::sweep
