// Chains of random views, beside a model that knows no strides: it lists which base element stands at each position.
#include <algorithm>
#include <numeric>
#include <random>

#include "tests/support.hpp"

namespace random_views_tests {

namespace {

using Numbers = std::vector<int64_t>;

struct Model {
  Numbers extents;
  Numbers elements;

  /// A model of another shape, whose element at each coordinates is this one's at `source(coordinates)`.
  template <class Source>
  [[nodiscard]] Model gather(const Numbers& shape, Source source) const {
    Model result{shape, {}};
    for (int64_t position = 0; position < ik::Shape(shape).size(); ++position) {
      Numbers at(shape.size());
      int64_t rest = position;
      for (size_t d = at.size(); d-- > 0; rest /= shape[d]) at[d] = rest % shape[d];
      const Numbers from = source(at);
      int64_t index = 0;
      for (size_t d = 0; d < from.size(); ++d) index = index * extents[d] + from[d];
      result.elements.push_back(elements.at(static_cast<size_t>(index)));
    }
    return result;
  }
};

class Chain {
 public:
  explicit Chain(unsigned seed) : random_(seed) {
    model.extents.resize(static_cast<size_t>(between(0, 4)));
    for (int64_t& extent : model.extents) extent = between(1, 8);
    model.elements.resize(static_cast<size_t>(ik::Shape(model.extents).size()));
    std::iota(model.elements.begin(), model.elements.end(), 0);
    view = base = ik::array(model.elements, model.extents);
    for (int64_t steps = between(1, 5); steps > 0; --steps) step();
  }

  ik::Array<int64_t> base;
  ik::Array<int64_t> view;
  Model model;

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }

  void step() {
    const int64_t rank = std::ssize(model.extents);
    const int64_t choice = between(rank == 0 ? 6 : 0, 8);
    if (choice == 8) return broadcast();
    if (choice >= 6) return reshape();
    if (choice >= 4) return permute(choice == 4);
    const int64_t axis = between(-rank, rank - 1);
    along(axis, static_cast<size_t>(axis < 0 ? axis + rank : axis), choice);
  }

  /// Flips, slices or fixes an axis, by listing the indices that it keeps as Python would.
  void along(int64_t axis, size_t d, int64_t choice) {
    const int64_t n = model.extents[d];
    const bool fixes = choice == 3 && n > 0;
    Numbers kept;
    if (choice == 0) {
      view = view.flip(axis);
      for (int64_t k = n - 1; k >= 0; --k) kept.push_back(k);
    } else if (fixes) {
      const int64_t index = between(-n, n - 1);
      view = view.at(axis, index);
      kept.push_back((index + n) % n);
    } else {
      const int64_t step = between(1, 3) * (between(0, 2) == 0 ? -1 : 1);
      const int64_t low = between(0, 3) == 0 ? between(-n - 2, n + 2) : 0;
      const int64_t high = between(0, 3) == 0 ? between(-n - 2, n + 2) : n;
      const auto [start, stop] = step > 0 ? std::pair(low, high) : std::pair(high, low);
      view = view.slice(axis, start, stop, step);
      const int64_t first = start < 0 ? start + n : start;
      const int64_t end = stop < 0 ? stop + n : stop;
      for (int64_t k = std::max<int64_t>(first, 0); step > 0 && k < std::min(end, n); k += step) kept.push_back(k);
      for (int64_t k = std::min(first, n - 1); step < 0 && k > end && k >= 0; k += step) kept.push_back(k);
    }
    Numbers shape = model.extents;
    shape[d] = std::ssize(kept);
    model = model.gather(shape, [&](Numbers at) {
      at[d] = kept[static_cast<size_t>(at[d])];
      return at;
    });
    if (fixes) model.extents.erase(model.extents.begin() + static_cast<ptrdiff_t>(d));
  }

  void permute(bool reverse) {
    std::vector<size_t> axes(model.extents.size());
    std::iota(axes.rbegin(), axes.rend(), 0);
    if (!reverse) std::shuffle(axes.begin(), axes.end(), random_);
    view = reverse ? view.transpose() : view.permute(axes);
    Numbers shape;
    for (const size_t axis : axes) shape.push_back(model.extents[axis]);
    model = model.gather(shape, [&](const Numbers& at) {
      Numbers from(at.size());
      for (size_t d = 0; d < at.size(); ++d) from[axes[d]] = at[d];
      return from;
    });
  }

  void reshape() {
    Numbers shape;
    int64_t rest = std::ssize(model.elements);
    for (int64_t tries = between(0, 6); tries > 0 && shape.size() < 3; --tries) {
      const int64_t factor = between(1, 6);
      if (rest % factor != 0) continue;
      shape.push_back(factor);
      rest /= factor;
    }
    shape.insert(shape.begin() + between(0, std::ssize(shape)), rest);
    view = view.reshape(shape);
    model.extents = shape;
  }

  void broadcast() {
    if (model.extents.size() > 3) return;
    Numbers shape{between(1, 3)};
    for (const int64_t extent : model.extents) shape.push_back(extent == 1 ? between(1, 3) : extent);
    view = view.broadcast_to(shape);
    model = model.gather(shape, [&](Numbers at) {
      at.erase(at.begin());
      for (size_t d = 0; d < at.size(); ++d) at[d] %= model.extents[d];
      return at;
    });
  }

  std::mt19937_64 random_;
};

}  // namespace

TEST_CASE("random views read and write the elements that the model lists") {
  ON_EVERY_DEVICE();
  int written = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    const Chain chain(seed);
    const ik::Array<int64_t>& view = chain.view;
    REQUIRE(view.shape() == ik::Shape(chain.model.extents));
    REQUIRE(view.to_vector() == chain.model.elements);

    const auto by_index = ik::empty<int64_t>(view.size());
    const auto by_coordinates = ik::empty_like(view);
    ik::launch(view.size(), [&](const ik::Index& i) { by_index[i] = view[i]; });
    ik::launch(view.shape(), [&](const ik::Index& i) { by_coordinates[i] = view(i.coords()); });
    REQUIRE(by_index.to_vector() == chain.model.elements);
    REQUIRE(by_coordinates.to_vector() == chain.model.elements);
    if (!view.writable()) continue;

    Numbers expected = chain.base.to_vector();
    for (size_t k = 0; k < chain.model.elements.size(); ++k) {
      expected[static_cast<size_t>(chain.model.elements[k])] += 10000 * static_cast<int64_t>(k + 1);
    }
    ik::launch(view.shape(), [&](const ik::Index& i) { view[i] += 10000 * (i + 1); });
    REQUIRE(chain.base.to_vector() == expected);
    ++written;
  }
  CHECK(written > 100);
}

}  // namespace random_views_tests
