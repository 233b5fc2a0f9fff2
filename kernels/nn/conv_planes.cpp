// A convolution on `cpu`, with the register tile of a matrix product: a few output channels by a few vectors of pixels.
// A group first copies the inputs of its *patch* of pixels to *planes* in shared memory, one for each channel and each
// phase of the strides. They hold the padding too. There the inputs of neighbouring pixels are neighbours, and no load
// needs a mask.
#include "kernels/algorithms/common.hpp"
#include "kernels/nn/conv.hpp"
#include "kernels/nn/layers.hpp"
#include "kernels/products/products.hpp"

namespace isokern::detail {
namespace {

/// The planes along one axis. Position `k` of phase `p` is `k * stride + p` from the patch's first input.
struct PlaneAxis {
  explicit PlaneAxis(const ConvAxis& of)
      : axis(of),
        phases(std::min(of.stride, (of.taps - 1) * of.dilation + 1)),
        halo((of.taps - 1) * of.dilation / of.stride) {}

  /// How far a tap moves an input, given the distances between two phases and between two positions.
  [[nodiscard]] Int offset(const Int& tap, int64_t phase_step, int64_t step) const {
    const Int reach = tap * constant(axis.dilation);
    return reach % constant(axis.stride) * constant(phase_step) + reach / constant(axis.stride) * constant(step);
  }

  const ConvAxis& axis;
  int64_t phases;
  int64_t halo;  // the positions that the taps add to those of the patch
};

class PlaneConvolution {
 public:
  PlaneConvolution(const Convolution& conv, const Device& device)
      : conv_(conv),
        device_(device),
        type_(widened(conv.type)),
        tile_(device, type_, conv.outputs, 1 << 20),
        down_(conv.rows),
        across_(conv.columns),
        rows_(power_for(conv.rows.output, 2, 16)),
        vectors_(power_for(divide_up(conv.columns.output, tile_.lanes), 2, 4)) {
    const Limits limits = tiling_limits(device);
    const auto is_too_large = [&] {
      const bool idles_threads = count_patches() < 4 * limits.compute_units && rows_ * vectors_ > 2 * tile_.vectors;
      return idles_threads || !fits();
    };
    while (rows_ * vectors_ > 1 && is_too_large()) (rows_ >= vectors_ ? rows_ : vectors_) /= 2;
    const int64_t channel_tiles = divide_up(conv.outputs, tile_.rows);
    const int64_t parts = std::min(divide_up(4 * limits.compute_units, count_patches()), channel_tiles);
    channels_ = divide_up(channel_tiles, parts) * tile_.rows;
  }

  /// Whether shared memory holds the planes, and any widened weights.
  [[nodiscard]] bool fits() const {
    const double planes = double(conv_.inputs) * double(down_.phases) * double(across_.phases);
    const double weights = widens_weights() ? double(tile_.rows) * double(conv_.terms()) + ir::wide_bytes : 0;
    return (planes * double(rows_ + down_.halo) * double(pitch()) + weights) * ir::bytes(type_) <=
           double(tiling_limits(device_).max_shared_bytes);
  }

  void add(LaunchList& launches, const ConvArrays& arrays) const {
    const auto body = [&](const Group& g) {
      const Patch patch{g.index()[0], g.index()[1], g.index()[2] * constant(rows_),
                        g.index()[3] * constant(vectors_ * tile_.lanes)};
      const MemberArrays planes = fill_planes(g, patch, arrays.x);
      g.barrier();
      // The patch's vectors of pixels are numbered row by row.
      const Int across = min((param(conv_.columns.output + tile_.lanes - 1) - patch.column) / constant(tile_.lanes),
                             constant(vectors_));
      const Int count = min(param(conv_.rows.output) - patch.row, constant(rows_)) * across;
      const Int start = g.index()[4] * param(channels_);
      const Int end = min(start + param(channels_), param(conv_.outputs));
      for (const Int channel : range(start, end, constant(tile_.rows))) {
        const Weights weights = weights_of(g, arrays.filters, patch.group, channel);
        for (const Int first : range(constant(0), count, constant(tile_.vectors))) {
          // Vectors past the end repeat the last.
          const auto pixel = [&](const Int& j) {
            const Val<int32_t> vector = cast<int32_t>(min(first + j, count - constant(1)));
            const Int row = vector / cast<int32_t>(across);
            return std::array{row, (vector - row * across) * constant(tile_.lanes) + g.local()};
          };
          const std::vector<Int> origins = several(tile_.vectors, [&](int j) {
            const std::array at = pixel(constant(j));
            return at[0] * constant(pitch()) + at[1];
          });
          const Members sums = add_up(planes, weights, origins);
          store(sums, patch, channel, min(count - first, constant(tile_.vectors)), pixel, arrays);
        }
      }
    };
    launches.launch_groups(
        {conv_.images, conv_.groups, divide_up(conv_.rows.output, rows_),
         divide_up(conv_.columns.output, vectors_ * tile_.lanes), divide_up(conv_.outputs, channels_)},
        tile_.lanes, body, {.name = "conv2d"}, conv_.where);
  }

 private:
  /// A group's image and channel group, and its first row and column of the result.
  struct Patch {
    Int image;
    Int group;
    Int row;
    Int column;
  };

  /// Records the weight of a term for one of a tile's output channels.
  using Weights = std::function<Term(int channel, const Int& term)>;

  /// Whether the weights are 16-bit floats, which are converted once for the whole patch.
  [[nodiscard]] bool widens_weights() const { return type_ != conv_.type; }

  [[nodiscard]] int64_t count_patches() const {
    return conv_.images * conv_.groups * divide_up(conv_.rows.output, rows_) *
           divide_up(conv_.columns.output, vectors_ * tile_.lanes);
  }
  [[nodiscard]] int64_t pitch() const { return (vectors_ + divide_up(across_.halo, tile_.lanes)) * tile_.lanes; }
  [[nodiscard]] int64_t plane() const { return (rows_ + down_.halo) * pitch(); }
  [[nodiscard]] int64_t all_phases() const { return down_.phases * across_.phases * plane(); }

  [[nodiscard]] MemberArrays fill_planes(const Group& g, const Patch& patch, const ViewPtr& x) const {
    MemberArrays planes =
        MemberArrays::declared(Op::shared, {&type_, 1}, conv_.inputs * all_phases(), conv_.where).unchecked();
    const auto input = [](const ConvAxis& axis, const Int& position, const Int& phase) {
      return position * constant(axis.stride) + phase - constant(axis.padding);
    };
    const Int rows = min(param(conv_.rows.output) - patch.row, constant(rows_)) + constant(down_.halo);
    const Int vectors =
        min((param(conv_.columns.output + across_.halo + tile_.lanes - 1) - patch.column) / constant(tile_.lanes) +
                constant(1),
            constant(pitch() / tile_.lanes));
    // The channels are innermost, so that they share the tests of the padding.
    for (const Int phase : range(constant(down_.phases * across_.phases))) {
      for (const Int y : range(rows)) {
        for (const Int vector : range(vectors)) {
          const Int own = vector * constant(tile_.lanes) + g.local();
          const Int row = input(conv_.rows, patch.row + y, phase / constant(across_.phases));
          const Int column = input(conv_.columns, patch.column + own, phase % constant(across_.phases));
          const Val<bool> is_inside = (row >= constant(0)) & (row < param(conv_.rows.input)) & (column >= constant(0)) &
                                      (column < param(conv_.columns.input));
          for (const Int channel : range(param(conv_.inputs))) {
            const Term value = Term::of(type_, 0);
            if_(is_inside, [&] {
              const Int of_all = patch.group * constant(conv_.inputs) + channel;
              value.write(element(x, conv_.type, {patch.image, of_all, row, column}, conv_.where).widened());
            });
            planes.store({channel * constant(all_phases()) + phase * constant(plane()) + y * constant(pitch()) + own},
                         {&value, 1});
          }
        }
      }
    }
    return planes;
  }

  /// The weights of the output channels from `first` on. Channels past the end repeat the last.
  [[nodiscard]] Weights weights_of(const Group& g, const ViewPtr& filters, const Int& group, const Int& first) const {
    const Int outputs = param(conv_.outputs);
    const std::vector<Int> starts = several(tile_.rows, [&](int k) {
      return (group * outputs + min(first + constant(k), outputs - constant(1))) * constant(conv_.terms());
    });
    auto in_place = [this, filters, starts](int channel, const Int& term) {
      return element(filters, conv_.type, {starts[size_t(channel)] + term}, conv_.where).read().widened();
    };
    if (!widens_weights()) return in_place;
    const MemberArrays wide =
        MemberArrays::declared(Op::shared, {&type_, 1}, {tile_.rows, conv_.terms()}, conv_.where).unchecked();
    g.barrier();
    for (const Int term : range(g.local(), constant(conv_.terms()), constant(tile_.lanes))) {
      for (int k = 0; k < tile_.rows; ++k) wide.at({constant(k), term})[0].write(in_place(k, term));
    }
    g.barrier();
    return [wide](int channel, const Int& term) { return wide.load({constant(channel), term})[0]; };
  }

  /// The item's sums, by output channel and then by pixel.
  [[nodiscard]] Members add_up(const MemberArrays& planes, const Weights& weights,
                               const std::vector<Int>& origins) const {
    Members sums = zero_sums(int64_t{tile_.rows} * tile_.vectors, type_);
    const auto take = [&](const Int& channel, const Int& row, const Int& column) {
      const Int offset = channel * constant(all_phases()) + down_.offset(row, across_.phases * plane(), pitch()) +
                         across_.offset(column, plane(), 1);
      const Int term = (channel * constant(conv_.rows.taps) + row) * constant(conv_.columns.taps) + column;
      const Members values =
          several(tile_.vectors, [&](int j) { return planes.load({origins[size_t(j)] + offset})[0]; });
      for (int k = 0; k < tile_.rows; ++k) {
        const Term weight = weights(k, term);
        for (size_t j = 0; j < values.size(); ++j) {
          const Term& sum = sums[size_t(k) * values.size() + j];
          sum.write(call(Op::fma, values[j], weight, sum));
        }
      }
    };
    const auto add_terms = [&](const TermBox& box) {
      const auto along = [&](size_t axis, int64_t block, const auto& body) {
        const auto run = [&](const Int& start, int size) {
          for (int k = 0; k < size; ++k) body(box.first[axis] + start + constant(k));
        };
        in_blocks(box.count[axis], int(block), run, conv_.where);
      };
      along(0, 1, [&](const Int& channel) {
        along(1, 1, [&](const Int& row) {
          along(2, box.count[2] <= 7 ? box.count[2] : 1, [&](const Int& column) { take(channel, row, column); });
        });
      });
    };
    sum_in_chains(sums, {conv_.inputs, conv_.rows.taps, conv_.columns.taps}, add_terms, conv_.where);
    return sums;
  }

  /// Stores `count` vectors of each channel in a loop, so that the activation is compiled once.
  template <class Pixel>
  void store(const Members& sums, const Patch& patch, const Int& first, const Int& count, const Pixel& pixel,
             const ConvArrays& arrays) const {
    const MemberArrays held = MemberArrays::declared(Op::local, {&type_, 1}, std::ssize(sums), conv_.where).unchecked();
    for (size_t k = 0; k < sums.size(); ++k) held.store({constant(int(k))}, {&sums[k], 1});
    for (const Int j : range(count)) {
      const std::array at = pixel(j);
      for (const Int row : range(min(param(conv_.outputs) - first, constant(tile_.rows)))) {
        const Int channel = patch.group * param(conv_.outputs) + first + row;
        if_(patch.column + at[1] < param(conv_.columns.output), [&] {
          const Term value =
              activated(held.load({row * constant(tile_.vectors) + j})[0],
                        bias_of(arrays.bias, conv_.type, channel, conv_.where), conv_.type, arrays.activation);
          element(arrays.result, conv_.type, {patch.image, channel, patch.row + at[0], patch.column + at[1]},
                  conv_.where)
              .write(value);
        });
      }
    }
  }

  const Convolution& conv_;
  Device device_;
  Type type_;  // of the planes and the sums
  VectorTile tile_;
  PlaneAxis down_;
  PlaneAxis across_;
  // A patch's rows, and its vectors in each.
  int rows_;
  int vectors_;
  int64_t channels_;  // the output channels of one group of items
};

}  // namespace

bool suits_planes(const Convolution& conv, const Device& device) {
  // The copy must serve several filters and taps.
  return is_cpu_backend(device) && conv.outputs > 1 && conv.terms() >= 8 && PlaneConvolution(conv, device).fits();
}

void conv_on_planes(LaunchList& launches, const Convolution& conv, const ConvArrays& arrays) {
  PlaneConvolution(conv, device_of(*arrays.x)).add(launches, arrays);
}

}  // namespace isokern::detail
