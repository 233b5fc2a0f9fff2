// The kernels behind fill() and copy(). They only move bits, so one kernel serves all types of a
// size, and a device without fp64 can still hold doubles.
#include <cstring>
#include <isokern/array.hpp>
#include <isokern/launch.hpp>

#include "core/array/elements.hpp"
#include "core/device/view.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "core/trace/gradient_tape.hpp"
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
  const profile::Span span(profile::Kind::copy, profile::copy_on_device, where);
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

}  // namespace isokern::detail
