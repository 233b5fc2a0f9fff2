// A direct convolution with register tiling. An item keeps the sums of a few output channels, for a small tile of
// pixels, in registers, so each value that it loads serves many of them. On a CPU the tile is one pixel, and the lanes
// of a vector are neighbours in a row.
#include <map>

#include "kernels/algorithms/common.hpp"
#include "kernels/nn/conv.hpp"
#include "kernels/nn/layers.hpp"
#include "kernels/products/chains.hpp"

namespace isokern::detail {
namespace {

constexpr int64_t small_output = 1 << 14;
/// In a sum of at most this many steps, the activation and the stores take most of the time.
constexpr int64_t short_sum = 64;
/// The most steps to unroll, counted over all of an item's sums.
constexpr int64_t max_unrolled_steps = 1200;

struct RegisterTile {
  int channels;
  int rows;
  int columns;

  [[nodiscard]] int pixels() const { return rows * columns; }
};

RegisterTile choose_tile(const Convolution& conv, const Device& device) {
  const int64_t size = conv.output_shape().size();
  // Short sums gain more from many threads than from sharing their loads.
  const bool is_short = is_gpu(device) && conv.terms() <= short_sum;
  const int64_t most = size < small_output ? 2 : is_short ? 4 : 8;
  const auto channels = static_cast<int>(divide_up(conv.outputs, divide_up(conv.outputs, most)));
  if (!is_gpu(device) || size < small_output) return {channels, 1, 1};
  return {channels, power_for(conv.rows.output, 2, 2),
          power_for(conv.columns.output, 2, conv.type == Type::f64 ? 2 : 4)};
}

/// Where the inputs of an item lie along one axis, while it takes some neighbouring taps.
class InputSpan {
 public:
  /// The item has `each` outputs from `first` on, and takes `size` taps from `tap` on. All tiles together cover
  /// `covered` outputs.
  InputSpan(const ConvAxis& axis, const Int& first, int each, int64_t covered, const Int& tap, int size,
            bool checks_all)
      : axis_(axis),
        checks_all_(checks_all),
        origin_(first * axis.stride + tap * axis.dilation - axis.padding),
        last_origin_((covered - each) * axis.stride + (axis.taps - size) * axis.dilation - axis.padding) {}

  [[nodiscard]] int64_t offset(int output, int tap) const { return output * axis_.stride + tap * axis_.dilation; }
  [[nodiscard]] Int position(int64_t offset) const { return origin_ + constant(offset); }

  /// Runs `load`, unless the position is in the padding or past the edge. Most offsets never are, and need no branch.
  template <class Load>
  void if_inside(int64_t offset, const Load& load) const {
    if (!checks_all_ && offset >= axis_.padding && last_origin_ + offset < axis_.input) return load();
    const Int at = position(offset);
    if_((at >= constant(0)) & (at < param(axis_.input)), load);
  }

 private:
  const ConvAxis& axis_;
  bool checks_all_;
  Int origin_;
  int64_t last_origin_;
};

class Forward {
 public:
  Forward(const Convolution& conv, const ConvArrays& arrays, Tiling tiling)
      : conv_(conv),
        arrays_(arrays),
        is_general_(tiling == Tiling::general),
        tile_(is_general_ ? RegisterTile{1, 1, 1} : choose_tile(conv, device_of(*arrays_.x))),
        lanes_(is_general_ || is_gpu(device_of(*arrays_.x))
                   ? 1
                   : power_for(conv.columns.output, 4, items_for(device_of(*arrays_.x), 64))),
        grid_(conv.images, conv.groups, divide_up(conv.outputs, tile_.channels),
              divide_up(conv.rows.output, tile_.rows), divide_up(conv.columns.output, tile_.columns * lanes_)) {}

  void add_to(LaunchList& launches) const {
    const LaunchOptions options{.name = "conv2d"};
    if (lanes_ == 1)
      return launches.launch(
          grid_, [&](const Index& i) { item(i, i[4]); }, options, conv_.where);
    const auto body = [&](const Group& g) { item(g.index(), g.index()[4] * constant(lanes_) + g.local()); };
    launches.launch_groups(grid_, lanes_, body, options, conv_.where);
  }

 private:
  /// An item's image and channel group, its first output channel within that group, and its first row and column.
  struct ItemOrigin {
    Int image;
    Int group;
    Int channel;
    Int row;
    Int column;
  };

  using Sums = std::vector<Term>;  // by channel, row and column

  [[nodiscard]] int64_t covered_rows() const { return grid_[3] * tile_.rows; }
  [[nodiscard]] int64_t covered_columns() const { return grid_[4] * tile_.columns * lanes_; }

  /// Returns the item's coordinate along `axis`, or a constant 0 if the grid has only one, so that it folds.
  [[nodiscard]] Int along(const Index& i, int axis) const {
    return grid_[axis] > 1 || is_general_ ? i[axis] : Int(constant(0));
  }

  void item(const Index& i, const Int& column) const {
    const ItemOrigin at{i[0], along(i, 1), along(i, 2) * constant(tile_.channels), i[3] * constant(tile_.rows),
                        column * constant(tile_.columns)};
    const Sums sums = zero_sums(tile_.channels * tile_.pixels(), conv_.type);
    // Only the innermost axes of the filter can be unrolled, since the steps of a sum keep their order.
    const int64_t room = std::min<int64_t>(max_unrolled_steps / std::ssize(sums), 49);
    const auto columns = static_cast<int>(std::min(conv_.columns.taps, room));
    const auto rows = static_cast<int>(conv_.rows.taps * conv_.columns.taps <= room ? conv_.rows.taps : 1);
    const auto add_terms = [&](const TermBox& box) {
      const auto blocks = [&](size_t axis, int block, const auto& body) {
        in_blocks(
            box.count[axis], block, [&](const Int& first, int size) { body(box.first[axis] + first, size); },
            conv_.where);
      };
      blocks(0, 1, [&](const Int& channel, int /*one*/) {
        blocks(1, rows, [&](const Int& first_row, int height) {
          blocks(2, columns, [&](const Int& first_column, int width) {
            take_taps(at, sums, channel, {first_row, first_column}, height, width);
          });
        });
      });
    };
    sum_in_chains(sums, {conv_.inputs, conv_.rows.taps, conv_.columns.taps}, add_terms, conv_.where);
    store(at, sums);
  }

  void take_taps(const ItemOrigin& at, const Sums& sums, const Int& channel, const std::array<Int, 2>& first,
                 int height, int width) const {
    const InputSpan down(conv_.rows, at.row, tile_.rows, covered_rows(), first[0], height, is_general_);
    const InputSpan across(conv_.columns, at.column, tile_.columns, covered_columns(), first[1], width, is_general_);
    std::map<int64_t, std::map<int64_t, Term>> window;  // by offsets
    const auto value = [&](int pixel, int tap) -> const Term& {
      auto& line = window[down.offset(pixel / tile_.columns, tap / width)];
      const int64_t offset = across.offset(pixel % tile_.columns, tap % width);
      if (!line.contains(offset)) line.emplace(offset, sums[0].like(0));
      return line.at(offset);
    };
    for (int k = 0; k < tile_.pixels() * height * width; ++k) value(k % tile_.pixels(), k / tile_.pixels());
    load(window, at.image, at.group * conv_.inputs + channel, down, across);

    const int64_t taps = conv_.rows.taps * conv_.columns.taps;
    const Int first_tap = channel * taps + first[0] * conv_.columns.taps + first[1];
    auto sum = sums.begin();
    for (int j = 0; j < tile_.channels; ++j) {
      const Int start = output_channel(at, constant(j)) * (conv_.inputs * taps) + first_tap;
      const auto weights = several(height * width, [&](int tap) {
        return element(arrays_.filters, conv_.type, {start + constant(tap)}, conv_.where).read().widened();
      });
      for (int pixel = 0; pixel < tile_.pixels(); ++pixel, ++sum) {
        Term chain = *sum;
        for (int tap = 0; tap < height * width; ++tap)
          chain = call(Op::fma, value(pixel, tap), weights[static_cast<size_t>(tap)], chain);
        sum->write(chain);
      }
    }
  }

  void load(const std::map<int64_t, std::map<int64_t, Term>>& window, const Int& image, const Int& channel,
            const InputSpan& down, const InputSpan& across) const {
    for (const auto& line : window) {
      down.if_inside(line.first, [&] {
        // The loads that need no branch are adjacent, so that they merge into vector loads.
        for (const auto& entry : line.second) {
          across.if_inside(entry.first, [&] {
            const std::initializer_list<Int> position{image, channel, down.position(line.first),
                                                      across.position(entry.first)};
            entry.second.write(element(arrays_.x, conv_.type, position, conv_.where).widened());
          });
        }
      });
    }
  }

  /// Returns the item's j-th output channel. Channels past the group's last repeat the last, and are not stored.
  [[nodiscard]] Int output_channel(const ItemOrigin& at, const Int& j) const {
    const Int own = at.channel + j;
    return at.group * conv_.outputs + (conv_.outputs % tile_.channels == 0 ? own : min(own, Int(conv_.outputs - 1)));
  }

  /// Stores the results in a device loop over the channels. Each iteration moves the next channel's sums to the front,
  /// so that the activation is compiled for one tile of pixels only.
  void store(const ItemOrigin& at, const Sums& sums) const {
    const auto pixels = static_cast<size_t>(tile_.pixels());
    if (tile_.channels == 1) return store_pixels(at, output_channel(at, constant(0)), sums);
    for (const Int j : range(min(Int(param(tile_.channels)), param(conv_.outputs) - at.channel), conv_.where)) {
      store_pixels(at, at.group * conv_.outputs + at.channel + j, sums);
      for (size_t k = pixels; k < sums.size(); ++k) sums[k - pixels].write(sums[k]);
    }
  }

  void store_pixels(const ItemOrigin& at, const Int& channel, const Sums& sums) const {
    const std::optional<Term> bias = bias_of(arrays_.bias, conv_.type, channel, conv_.where);
    const int together = conv_.columns.output % tile_.columns == 0 ? tile_.columns : 1;
    for (int first = 0; first < tile_.pixels(); first += together) {
      const Int row = at.row + constant(first / tile_.columns);
      const Int column = at.column + constant(first % tile_.columns);
      // The activation may check or loop, so it must not see the sum of a pixel outside the result.
      const auto write = [&] {
        const auto values = several(together, [&](int k) {
          return activated(sums[static_cast<size_t>(first) + static_cast<size_t>(k)], bias, conv_.type,
                           arrays_.activation);
        });
        for (int k = 0; k < together; ++k) {
          element(arrays_.result, conv_.type, {at.image, channel, row, column + constant(k)}, conv_.where)
              .write(values[static_cast<size_t>(k)]);
        }
      };
      const bool exact = covered_rows() == conv_.rows.output && covered_columns() == conv_.columns.output;
      exact ? write() : if_((row < param(conv_.rows.output)) & (column < param(conv_.columns.output)), write);
    }
  }

  const Convolution& conv_;
  const ConvArrays& arrays_;
  bool is_general_;
  RegisterTile tile_;
  int lanes_;  // the items of a group, along a row; 1 if there are no groups
  Shape grid_;
};

}  // namespace

void sum_in_chains(const Members& sums, const std::array<int64_t, 3>& extents, Callback<void(const TermBox&)> add_terms,
                   Location where) {
  if (extents[0] * extents[1] * extents[2] <= chain_length)
    return add_terms({{constant(0), constant(0), constant(0)}, extents});
  std::array<int, 3> each{};
  int64_t chains = 1;
  for (int64_t room = chain_length, axis = 2; axis >= 0; --axis) {
    const int64_t extent = extents[size_t(axis)];
    each[size_t(axis)] =
        static_cast<int>(extent <= room ? extent : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(room))));
    chains *= divide_up(extent, each[size_t(axis)]);
    room = std::max<int64_t>(room / extent, 1);
  }
  const ChainTree tree(sums, chains, where);
  Int chain = constant(-1);
  const auto blocks = [&](size_t axis, const auto& body) { in_blocks(extents[axis], each[axis], body, where); };
  blocks(0, [&](const Int& outer, int outers) {
    blocks(1, [&](const Int& middle, int middles) {
      blocks(2, [&](const Int& inner, int inners) {
        if_(chain >= constant(0), [&] { tree.end_chain(chain); });
        ++chain;
        add_terms({{outer, middle, inner}, {outers, middles, inners}});
      });
    });
  });
  tree.end_last_chain(chain);
}

ViewPtr conv_forward(const Convolution& conv, const ViewPtr& x, const ViewPtr& filters, const ViewPtr& bias,
                     const ErasedActivation& activation, std::optional<Tiling> required) {
  const Device device = device_of(*x);
  const auto allocate_result = [&] { return allocate(conv.output_shape(), ir::bytes(conv.type), device, conv.where); };
  if (conv.output_shape().size() == 0) return allocate_result();
  return LaunchList::run(device, required, [&](LaunchList& launches) {
    return launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
      if (tiling == Tiling::fitted && suits_product(conv, device))
        return conv_as_product(list, conv, x, filters, bias, activation);
      ViewPtr result = allocate_result();
      const ConvArrays arrays{x, filters, bias, activation, result};
      tiling == Tiling::fitted&& suits_planes(conv, device) ? conv_on_planes(list, conv, arrays)
                                                            : Forward(conv, arrays, tiling).add_to(list);
      return result;
    });
  });
}

}  // namespace isokern::detail
