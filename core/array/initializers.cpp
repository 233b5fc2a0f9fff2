// The kernels behind fill(), copy() and arange(). fill() and copy() only move bits, so one kernel serves all types of a
// size, and a device without fp64 can still hold doubles.
#include <cmath>
#include <cstring>
#include <isokern/array.hpp>
#include <isokern/launch.hpp>

#include "core/array/elements.hpp"
#include "core/device/view.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "core/support/float_mode.hpp"
#include "core/support/integers.hpp"
#include "core/trace/gradient_tape.hpp"
#include "core/trace/number.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

template <class Work>
void with_bits_type(int item_size, Work&& work) {
  switch (item_size) {
    case 1: return work(uint8_t{});
    case 2: return work(uint16_t{});
    case 4: return work(uint32_t{});
    default: return work(uint64_t{});
  }
}

void copy_words(const ViewPtr& to, const ViewPtr& from, Location where) {
  with_bits_type(to->item_size, [&]<class T>(T) {
    const Array<T> source(from);
    const Array<T> target(to);
    const auto body = [&](const Index& i) {
      Tape::active()->recording.moves_bytes = true;
      target[{i, where}] = source[{i, where}];
    };
    launch(from->shape, body, {.name = "copy"}, where);
  });
}

ViewPtr allocate_ramp(Int128 count, Type type, const Device& device, Location where) {
  if (count > INT64_MAX) fail<ShapeError>(where, "arange: expected fewer than 2^63 elements");
  return allocate(Shape(count > 0 ? static_cast<int64_t>(count) : 0), ir::bytes(type), device, where);
}

ViewPtr integer_ramp(Type type, Number start, Number stop, const Device& device, Location where) {
  const auto value = [](Type of, uint64_t bits) {
    return ir::is_signed(of) ? Int128{static_cast<int64_t>(bits)} : Int128{bits};
  };
  const Int128 first = value(start.type, start.bits);
  const Int128 end = value(stop.type, stop.bits);
  if (first < end && (first < value(type, ir::lowest(type)) || end - 1 > value(type, ir::highest(type)))) {
    fail<ShapeError>(where, "arange: the values from {} below {} do not all fit {}; use a wider type", to_string(start),
                     to_string(stop), ir::cpp_name(type));
  }
  ViewPtr view = allocate_ramp(end - first, type, device, where);
  with_bits_type(view->item_size, [&]<class T>(T) {
    const Array<T> ramp(view);
    const auto body = [&](const Index& i) { ramp[{i, where}] = cast<T>(i) + param(static_cast<T>(start.bits)); };
    launch(view->shape, body, {.name = "arange"}, where);
  });
  return view;
}

template <class T>
ViewPtr real_ramp(Number start, Number stop, const Device& device, Location where) {
  const IeeeFloatMode mode;
  const auto first = std::bit_cast<double>(convert(start, Type::f64).value());
  const auto end = std::bit_cast<double>(convert(stop, Type::f64).value());
  if (!std::isfinite(first) || !std::isfinite(end)) {
    fail<ShapeError>(where, "arange: expected finite bounds, got {} and {}", first, end);
  }
  const auto count = static_cast<Int128>(std::clamp(std::ceil(end - first), 0.0, 0x1p63));
  ViewPtr view = allocate_ramp(count, type_of<T>, device, where);
  const Array<T> ramp(view);
  launch(
      view->shape,
      [&](const Index& i) {
        ramp[{i, where}] = cast<T>(cast<std::conditional_t<Half<T>, float, T>>(i) + first);
      },
      {.name = "arange"}, where);
  return view;
}

}  // namespace

void fill(const ViewPtr& view, const void* value, Location where) {
  require_host("filling an array", where);
  refuse_tracked(*view, "fill", where);
  if (const int size = word_size(*view); size != view->item_size) {
    const ViewPtr target = as_words(view, size);
    const int words = view->item_size / size;
    const ViewPtr one = upload(value, static_cast<size_t>(words), words, size, Device(*view->device), where);
    return copy_words(target, broadcast_to(*one, target->shape, where), where);
  }
  with_bits_type(view->item_size, [&]<class T>(T bits) {
    std::memcpy(&bits, value, sizeof bits);
    const Array<T> target(view);
    launch(
        view->shape,
        [&](const Index& i) {
          target[{i, where}] = param(bits);
        },
        {.name = "fill"}, where);
  });
}

void copy_elements(const ViewPtr& target, const ViewPtr& source, Location where) {
  if (source->shape.size() == 0) return;
  if (!source->contiguous() || !target->contiguous()) {
    const int size = std::min(word_size(*source), word_size(*target));
    return copy_words(as_words(target, size), as_words(source, size), where);
  }
  at_line(where, "copy", [&] {
    const std::array arrays{ArrayUse{target, Type::none, true}, ArrayUse{source}};
    const std::array<proof::Footprint, 2> whole{{{.last = INT64_MAX, .fills = true}, {.reads = true}}};
    submit(*source->device, {arrays, whole}, [&] {
      Submission(*source->device, arrays)
          .copy({target->memory.get(), target->offset}, {source->memory.get(), source->offset}, source->bytes());
    });
  });
}

ViewPtr duplicate(const ViewPtr& view, Location where) {
  require_host("copying an array", where);
  if (is_tracked(*view)) return evaluate(formula_of(view, view->gradient_tape->type_of(*view)), where);
  ViewPtr result = allocate(view->shape, view->item_size, Device(*view->device), where);
  copy_elements(result, view, where);
  return result;
}

ViewPtr arange(Type type, Number start, Number stop, const Device& device, Location where) {
  require_host("arange", where);
  if (type == Type::f16) return real_ramp<half>(start, stop, device, where);
  if (type == Type::bf16) return real_ramp<bfloat16>(start, stop, device, where);
  if (type == Type::f32) return real_ramp<float>(start, stop, device, where);
  if (type == Type::f64) return real_ramp<double>(start, stop, device, where);
  return integer_ramp(type, start, stop, device, where);
}

}  // namespace isokern::detail
