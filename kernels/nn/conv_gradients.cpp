// The gradients of conv2d by its input and by its filters. Both kernels gather: each item owns its sums, so their order
// depends on the shapes alone. A term whose gradient is 0 is skipped, so that a NaN in a part that was not used does
// not propagate.
#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/formulas.hpp"
#include "kernels/nn/conv.hpp"
#include "kernels/nn/layers.hpp"
#include "kernels/products/chains.hpp"

namespace isokern::detail {
namespace {

/// Returns how many channels an item computes together, so that they share their loads.
int block_of(int64_t channels) { return channels % 8 == 0 ? 8 : channels % 4 == 0 ? 4 : channels % 3 == 0 ? 3 : 1; }

void add_step(const Term& sum, const Term& gradient, const Term& other) {
  sum.write(multiply_add(gradient, other.widened(), sum, true));
}

Val<bool> is_below(const Int& k, int64_t end) { return (k >= constant(0)) & (k < param(end)); }

/// Calls `body(tap, output)` for each output that reads the input at `position`, with one of `count` taps from `first`
/// on.
template <class Body>
void for_each_reader(const ConvAxis& axis, const Int& position, const Int& first, int64_t count, const Body& body) {
  for (const Int tap : range(first, first + count)) {
    const Int start = position + axis.padding - tap * axis.dilation;
    const Int output = start / axis.stride;
    if_((output * axis.stride == start) & is_below(output, axis.output), [&] { body(tap, output); });
  }
}

Int input_position(const ConvAxis& axis, const Int& output, const Int& tap) {
  return output * axis.stride + tap * axis.dilation - axis.padding;
}

}  // namespace

FormulaPtr conv_input_gradient(const Convolution& conv, const ViewPtr& gradient, const ViewPtr& filters) {
  const Location where = conv.where;
  const ViewPtr result = allocate(conv.input_shape(), ir::bytes(conv.type), device_of(*gradient), where);
  const int block = block_of(conv.inputs);
  const auto body = [&](const Index& i) {
    const std::vector<Term> sums = zero_sums(block, conv.type);
    const auto channel = [&](size_t k) { return i[2] * constant(block) + constant(static_cast<int>(k)); };
    const auto add_terms = [&](const TermBox& box) {
      const Int first_output = i[1] * conv.outputs + box.first[2];
      for_each_reader(conv.rows, i[3], box.first[0], box.count[0], [&](const Int& r, const Int& y) {
        for_each_reader(conv.columns, i[4], box.first[1], box.count[1], [&](const Int& s, const Int& x) {
          for (const Int o : range(first_output, first_output + box.count[2], where)) {
            const Term g = element(gradient, conv.type, {i[0], o, y, x}, where).read().widened();
            for (size_t k = 0; k < sums.size(); ++k)
              add_step(sums[k], g, element(filters, conv.type, {o, channel(k), r, s}, where));
          }
        });
      });
    };
    sum_in_chains(sums, {conv.rows.taps, conv.columns.taps, conv.outputs}, add_terms, where);
    for (size_t k = 0; k < sums.size(); ++k)
      element(result, conv.type, {i[0], i[1] * conv.inputs + channel(k), i[3], i[4]}, where)
          .write(sums[k].as(conv.type));
  };
  launch({conv.images, conv.groups, conv.inputs / block, conv.rows.input, conv.columns.input}, body,
         {.name = "conv2d_input_gradient"}, where);
  return formula_of(result, conv.type);
}

// Each item sums over one column of a run of the images' rows, in one chain. A reduction then adds up the columns and
// the runs.
FormulaPtr conv_filter_gradient(const Convolution& conv, const ViewPtr& gradient, const ViewPtr& x) {
  constexpr int64_t enough_sums = 1 << 21;
  const Location where = conv.where;
  const Type wide = widened(conv.type);
  const int64_t weights = conv.filter_shape().size();
  const int64_t lines = conv.images * conv.rows.output;
  const int64_t length =
      std::clamp<int64_t>(divide_up(lines, divide_up(enough_sums, weights * conv.columns.output)), 16, chain_length);
  const int64_t runs = divide_up(lines, length);
  const ViewPtr partial =
      allocate({conv.groups * conv.outputs, conv.inputs, conv.rows.taps, conv.columns.taps, runs, conv.columns.output},
               ir::bytes(wide), device_of(*gradient), where);
  const int block = block_of(conv.outputs);
  const auto body = [&](const Index& i) {
    const std::vector<Term> sums = zero_sums(block, conv.type);
    const auto filter = [&](size_t k) { return i[1] * constant(block) + constant(static_cast<int>(k)); };
    const Int channel = filter(0) / conv.outputs * conv.inputs + i[2];
    const Int column = input_position(conv.columns, i[5], i[4]);
    const Int first = i[0] * param(length);
    for (const Int line : range(first, min(first + param(length), param(lines)), where)) {
      const Int image = line / conv.rows.output;
      const Int y = line - image * conv.rows.output;
      const Int row = input_position(conv.rows, y, i[3]);
      if_(is_below(row, conv.rows.input) & is_below(column, conv.columns.input), [&] {
        const Term value = element(x, conv.type, {image, channel, row, column}, where).read();
        for (size_t k = 0; k < sums.size(); ++k)
          add_step(sums[k], element(gradient, conv.type, {image, filter(k), y, i[5]}, where).read().widened(), value);
      });
    }
    for (size_t k = 0; k < sums.size(); ++k)
      element(partial, wide, {filter(k), i[2], i[3], i[4], i[0], i[5]}, where).write(sums[k]);
  };
  launch(
      {runs, conv.groups * conv.outputs / block, conv.inputs, conv.rows.taps, conv.columns.taps, conv.columns.output},
      body, {.name = "conv2d_filter_gradient"}, where);
  const FormulaPtr total = reduced(Op::add, formula_of(partial, wide), {4, 5}, where);
  return converted(reshape(total, conv.filter_shape(), where), conv.type, where);
}

}  // namespace isokern::detail
