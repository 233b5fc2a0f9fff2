// Which of an array's elements are shown, and where the brackets and line breaks go.
#include <isokern/io.hpp>
#include <ostream>

#include "core/ir/types.hpp"
#include "core/support/fail.hpp"
#include "kernels/io/element_text.hpp"

namespace isokern::detail {
namespace {

constexpr int64_t max_in_full = 1000;
constexpr int64_t edge = 3;
constexpr size_t line_width = 75;
constexpr int64_t max_shown = 1 << 24;

bool is_elided(const Shape& shape, size_t axis) { return shape.size() > max_in_full && shape[axis] > 2 * edge; }
int64_t shown_along(const Shape& shape, size_t axis) { return is_elided(shape, axis) ? 2 * edge : shape[axis]; }

/// The number of elements shown of a subarray that has its axes before `axis` fixed.
int64_t shown_from(const Shape& shape, size_t axis) {
  return axis == static_cast<size_t>(shape.rank()) ? 1 : shown_along(shape, axis) * shown_from(shape, axis + 1);
}

/// Downloads what is shown of the subarray at `leading`, and returns the end of what it wrote.
char* read_shown(const PieceReader& array, std::vector<int64_t> leading, char* target) {
  const Shape& shape = array.shape;
  const size_t axis = leading.size();
  bool whole_rows = true;
  for (size_t inner = axis + 1; inner < static_cast<size_t>(shape.rank()); ++inner)
    whole_rows = whole_rows && !is_elided(shape, inner);

  const auto read = [&](int64_t start, int64_t stop) {
    if (whole_rows) {
      array.read({leading, start, stop}, target);
      target += (stop - start) * shown_from(shape, axis + 1) * ir::bytes(array.type);
      return;
    }
    for (leading.push_back(start); leading.back() < stop; ++leading.back()) target = read_shown(array, leading, target);
    leading.pop_back();
  };
  if (is_elided(shape, axis)) read(0, edge);
  read(is_elided(shape, axis) ? shape[axis] - edge : 0, shape[axis]);
  return target;
}

/// Arranges the texts of the shown elements in nested brackets and lines.
class TextLayout {
 public:
  TextLayout(const Shape& shape, std::vector<std::string> words) : shape_(shape), words_(std::move(words)) {
    subarray(0);
  }

  std::string text() && { return std::move(text_); }

 private:
  void subarray(size_t axis) {
    text_ += '[';
    for (int64_t k = 0; k < shown_along(shape_, axis); ++k) {
      if (k == edge && is_elided(shape_, axis)) {
        separate(axis, 3);
        text_ += "...";
      }
      if (k > 0) separate(axis, words_[next_].size());
      if (axis + 1 < rank()) {
        subarray(axis + 1);
      } else {
        text_ += words_[next_++];
      }
    }
    text_ += ']';
  }

  /// Writes the separator before the next entry along `axis`. In a row, that entry has `width` characters.
  void separate(size_t axis, size_t width) {
    const size_t breaks = rank() - 1 - axis;
    // Every line leaves room for all the closing brackets.
    if (breaks == 0 && text_.size() - line_start_ + 1 + width + rank() <= line_width) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(std::max<size_t>(breaks, 1), '\n');
    line_start_ = text_.size();
    text_.append(axis + 1, ' ');
  }

  [[nodiscard]] size_t rank() const { return static_cast<size_t>(shape_.rank()); }

  const Shape& shape_;
  std::vector<std::string> words_;
  size_t next_ = 0;
  std::string text_;
  size_t line_start_ = 0;
};

}  // namespace

std::string array_text(const PieceReader& array) {
  if (array.shape.size() == 0) return "[]";
  const int64_t count = shown_from(array.shape, 0);
  if (count > max_shown) {
    fail<ShapeError>(array.where,
                     "to_string: expected at most {} elements to show, but the edges of {} have {}; print a slice",
                     max_shown, to_string(array.shape), count);
  }
  std::vector<char> bytes(static_cast<size_t>(count * ir::bytes(array.type)));
  if (array.shape.rank() == 0) {
    array.read({}, bytes.data());
    return io::scalar_text(array.type, bytes.data());
  }
  read_shown(array, {}, bytes.data());
  return TextLayout(array.shape, io::aligned_texts(array.type, bytes)).text();
}

std::ostream& write_array(std::ostream& out, const PieceReader& array) { return out << array_text(array); }

}  // namespace isokern::detail
