// A convolution on `cpu`, with the register tile of a matrix product: a few output channels by a few vectors of pixels.
// A group first copies the inputs of its *patch* of pixels to *planes* in shared memory, one for each channel and each
// phase of the strides. They hold the padding too. There the inputs of neighbouring pixels are neighbours, and no load
// needs a mask. If the channels are too many for shared memory, an earlier launch makes the planes of all patches.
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
    const auto is_ample = [&] { return rows_ * vectors_ > 2 * tile_.vectors; };
    const auto halve = [&] { (rows_ >= vectors_ ? rows_ : vectors_) /= 2; };
    while (is_ample() && (count_patches() < 4 * limits.compute_units || !fits())) halve();
    const int64_t channel_tiles = divide_up(conv.outputs, tile_.rows);
    const int64_t parts = std::min(divide_up(4 * limits.compute_units, count_patches()), channel_tiles);
    channels_ = divide_up(channel_tiles, parts) * tile_.rows;
  }

  /// Whether the planes take memory in proportion to the arrays. Long dilations and narrow images make them larger.
  [[nodiscard]] bool is_compact() const {
    constexpr double max_growth = 8;
    const double arrays = double(conv_.input_shape().size()) + double(conv_.output_shape().size());
    return fits() || (weight_bytes() <= double(tiling_limits(device_).max_shared_bytes) &&
                      plane_elements() * double(count_patches()) <= std::max(max_growth * arrays, 0x1p22));
  }

  void add(LaunchList& launches, const ConvArrays& arrays) const {
    const auto grid = [&](int64_t last) {
      return Shape{conv_.images, conv_.groups, divide_up(conv_.rows.output, rows_), patches_in_row(), last};
    };
    std::optional<MemberArrays> stored;
    if (!fits()) {
      stored = MemberArrays::on_device({&type_, 1}, count_patches() * conv_.inputs * all_phases(), device_, conv_.where)
                   .unchecked();
      const auto fill = [&](const Group& g) {
        const Int first = g.index()[4] * constant(filled_channels);
        fill_planes(g, stored_planes(g, *stored), arrays.x, first,
                    min(first + constant(filled_channels), param(conv_.inputs)));
      };
      launches.launch_groups(grid(divide_up(conv_.inputs, filled_channels)), tile_.lanes, fill,
                             {.name = "conv2d_planes"}, conv_.where);
    }
    const auto body = [&](const Group& g) {
      const Patch patch = patch_of(g);
      const Planes planes = stored ? stored_planes(g, *stored) : shared_planes(g, arrays.x);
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
            return planes.first + at[0] * constant(pitch()) + at[1];
          });
          const Members sums = add_up(planes.array, weights, origins);
          store(sums, patch, channel, min(count - first, constant(tile_.vectors)), pixel, arrays);
        }
      }
    };
    launches.launch_groups(grid(divide_up(conv_.outputs, channels_)), tile_.lanes, body, {.name = "conv2d"},
                           conv_.where);
  }

 private:
  /// A group's image and channel group, and its first row and column of the result.
  struct Patch {
    Int image;
    Int group;
    Int row;
    Int column;
  };

  /// The planes of one patch, which start at `first` in the array.
  struct Planes {
    MemberArrays array;
    Int first;
  };

  static constexpr int filled_channels = 16;  // by one group of a launch that only fills planes

  /// Records the weight of a term for one of a tile's output channels.
  using Weights = std::function<Term(int channel, const Int& term)>;

  /// Whether the weights are 16-bit floats, which are converted once for the whole patch.
  [[nodiscard]] bool widens_weights() const { return type_ != conv_.type; }

  [[nodiscard]] double weight_bytes() const {
    return widens_weights() ? (double(tile_.rows) * double(conv_.terms()) + ir::wide_bytes) * ir::bytes(type_) : 0;
  }
  [[nodiscard]] double plane_elements() const {
    return double(conv_.inputs) * double(down_.phases) * double(across_.phases) * double(rows_ + down_.halo) *
           double(pitch());
  }
  /// Whether shared memory holds the planes, and any widened weights.
  [[nodiscard]] bool fits() const {
    return plane_elements() * ir::bytes(type_) + weight_bytes() <= double(tiling_limits(device_).max_shared_bytes);
  }

  [[nodiscard]] int64_t patches_in_row() const { return divide_up(conv_.columns.output, vectors_ * tile_.lanes); }
  [[nodiscard]] int64_t count_patches() const {
    return conv_.images * conv_.groups * divide_up(conv_.rows.output, rows_) * patches_in_row();
  }
  [[nodiscard]] int64_t pitch() const { return (vectors_ + divide_up(across_.halo, tile_.lanes)) * tile_.lanes; }
  [[nodiscard]] int64_t plane() const { return (rows_ + down_.halo) * pitch(); }
  [[nodiscard]] int64_t all_phases() const { return down_.phases * across_.phases * plane(); }

  [[nodiscard]] Patch patch_of(const Group& g) const {
    return {g.index()[0], g.index()[1], g.index()[2] * constant(rows_),
            g.index()[3] * constant(vectors_ * tile_.lanes)};
  }

  [[nodiscard]] Planes stored_planes(const Group& g, const MemberArrays& all) const {
    const Int image = g.index()[0] * param(conv_.groups) + g.index()[1];
    const Int row = image * param(divide_up(conv_.rows.output, rows_)) + g.index()[2];
    return {all, (row * param(patches_in_row()) + g.index()[3]) * constant(conv_.inputs * all_phases())};
  }

  [[nodiscard]] Planes shared_planes(const Group& g, const ViewPtr& x) const {
    Planes planes{MemberArrays::declared(Op::shared, {&type_, 1}, conv_.inputs * all_phases(), conv_.where).unchecked(),
                  constant(0)};
    fill_planes(g, planes, x, constant(0), param(conv_.inputs));
    g.barrier();
    return planes;
  }

  /// Copies the input channels [first, end) of the group's patch.
  void fill_planes(const Group& g, const Planes& planes, const ViewPtr& x, const Int& first, const Int& end) const {
    const Patch patch = patch_of(g);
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
          for (const Int channel : range(first, end)) {
            const Term value = Term::of(type_, 0);
            if_(is_inside, [&] {
              const Int of_all = patch.group * constant(conv_.inputs) + channel;
              value.write(element(x, conv_.type, {patch.image, of_all, row, column}, conv_.where).widened());
            });
            planes.array.store({planes.first + channel * constant(all_phases()) + phase * constant(plane()) +
                                y * constant(pitch()) + own},
                               {&value, 1});
          }
        }
      }
    }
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
      const auto along = [&](size_t axis, const auto& body) {
        in_blocks(
            box.count[axis], 1, [&](const Int& k, int /*one*/) { body(box.first[axis] + k); }, conv_.where);
      };
      along(0, [&](const Int& channel) {
        along(1, [&](const Int& row) { along(2, [&](const Int& column) { take(channel, row, column); }); });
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
  return is_cpu_backend(device) && conv.outputs > 1 && conv.terms() >= 8 && PlaneConvolution(conv, device).is_compact();
}

void conv_on_planes(LaunchList& launches, const Convolution& conv, const ConvArrays& arrays) {
  PlaneConvolution(conv, device_of(*arrays.x)).add(launches, arrays);
}

}  // namespace isokern::detail
