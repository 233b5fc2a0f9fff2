// Operations on views that core and the library share, beyond those that <isokern/detail/view.hpp> declares.
#pragma once

#include "core/device/view.hpp"

namespace isokern::detail {

/// Writes the elements of `source` to `target`, which has its shape and device, and does not overlap it.
void copy_elements(const ViewPtr& target, const ViewPtr& source, Location where);

/// Throws ShapeError unless the one can be reshaped to the other.
void require_same_size(const Shape& from, const Shape& to, Location where);
/// Null if no strides give the view that shape.
ViewPtr reshape_in_place(const View& view, const Shape& shape);

/// The size of the largest words, up to 8 bytes, in which the elements can be moved.
int word_size(const View& view);
/// The same bytes in the same order, as words. The last axis, or its end, runs over an element.
ViewPtr as_words(const ViewPtr& view, int word_size);

}  // namespace isokern::detail
