// Operations on views that core and the library share, beyond those that <isokern/detail/view.hpp> declares.
#pragma once

#include "core/device/view.hpp"

namespace isokern::detail {

/// Writes the elements of `source` to `target`, which must have the same shape and device, and must not overlap it.
void copy_elements(const ViewPtr& target, const ViewPtr& source, Location where);

/// Throws ShapeError unless the two shapes have the same number of elements, as a reshape needs.
void require_same_size(const Shape& from, const Shape& to, Location where);
/// A view of the same elements with another shape, or null if no strides give that shape.
ViewPtr reshape_in_place(const View& view, const Shape& shape);

/// The size of the largest words, up to 8 bytes, in which the elements can be moved.
int word_size(const View& view);
/// A view of the same bytes in the same order, as words of `word_size` bytes. If an element has several words, the last
/// axis runs over them.
ViewPtr as_words(const ViewPtr& view, int word_size);

}  // namespace isokern::detail
