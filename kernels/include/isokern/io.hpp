// Arrays in NumPy's formats: the text of `print(a)`, and .npy files.
#pragma once

#include <algorithm>
#include <iosfwd>
#include <isokern/detail/parameters.hpp>
#include <isokern/expr.hpp>
#include <isokern/makers.hpp>
#include <string>
#include <vector>

namespace isokern {
namespace detail {

/// A run of elements that is consecutive in row-major order: NumPy's `a[leading..., start:stop]`. For an array of rank
/// 0, it is the one element.
struct Piece {
  std::vector<int64_t> leading;
  int64_t start = 0;
  int64_t stop = 1;
};

/// Downloads an array of any type piece by piece. It does not keep the array alive.
class PieceReader {
 public:
  template <Element T>
  PieceReader(const Array<T>& array, Location at)
      : type(type_of<T>), shape(array.shape(at)), where(at), array_(&array), read_(read_as<T>) {}

  void read(const Piece& piece, void* target) const { read_(*this, piece, target); }

  Type type;
  Shape shape;
  Location where;

 private:
  template <class T>
  static void read_as(const PieceReader& self, const Piece& piece, void* target) {
    Array<T> part(untracked(Access::view(*static_cast<const Array<T>*>(self.array_), self.where)));
    for (const int64_t index : piece.leading) part = part.at(0, index, self.where);
    if (self.shape.rank() > 0) part = part.slice(0, piece.start, piece.stop, 1, self.where);
    const std::vector<T> values = part.to_vector(self.where);
    std::copy(values.begin(), values.end(), static_cast<T*>(target));
  }

  const void* array_;
  void (*read_)(const PieceReader&, const Piece&, void*);
};

/// The left side of `<<`, with the caller's line.
struct Output {
  Output(std::ostream& out, Location at = Location::here()) : stream(out), where(at) {}

  std::ostream& stream;
  Location where;
};

ISOKERN_API std::string array_text(const PieceReader& array);
ISOKERN_API std::ostream& write_array(std::ostream& out, const PieceReader& array);

ISOKERN_API ViewPtr read_npy(const std::string& path, Type type, const Device& device, Location where);
ISOKERN_API void write_npy(const std::string& path, const PieceReader& array);

}  // namespace detail

/// @addtogroup api_exchange
/// @{

/// The text of NumPy's `print(a)` for `array`, whatever the locale. Waits for the array's writers. Past 1000 elements,
/// only the edges are downloaded and shown; throws ShapeError if those exceed 2^24 elements.
template <Element T>
std::string to_string(const Array<T>& array, Location where = Location::here()) {
  return detail::array_text({array, where});
}

/// Writes `to_string(array)` to a `std::ostream`, whose precision and base have no effect. Waits for the array's
/// writers.
template <Element T>
std::ostream& operator<<(detail::Output out, const Array<T>& array) {
  return detail::write_array(out.stream, {array, out.where});
}

/// Evaluates all of `expression`, waits, and gives the text of NumPy's `print(a)` for it.
template <Element T>
std::string to_string(const Expr<T>& expression, Location where = Location::here()) {
  return to_string(expression.eval(where), where);
}

/// Evaluates all of `expression`, waits, and writes its text to a `std::ostream`.
template <Element T>
std::ostream& operator<<(detail::Output out, const Expr<T>& expression) {
  return out << expression.eval(out.where);
}

/// Reads a `.npy` file into a new row-major array on the Device `on` or the default one, whatever the file's order and
/// endianness. `path` is any string or a `std::filesystem::path`. Nothing is converted: a file of another type than `T`
/// throws FileError, as does a damaged one.
template <Element T>
Array<T> load_npy(const detail::Path& path, const detail::Placement& on = detail::anywhere()) {
  return Array<T>(detail::read_npy(path.text, detail::type_of<T>, on.device, on.where));
}

/// Writes any view to a `.npy` file, as `numpy.save` would a row-major copy. Waits for the array's writers. No suffix
/// is added to `path`, and an old file is replaced only by a whole new one. Throws FileError if that fails, and for
/// #bfloat16, which NumPy lacks.
template <Element T>
void save_npy(const detail::Path& path, const Array<T>& array, Location where = Location::here()) {
  detail::write_npy(path.text, {array, where});
}

/// Evaluates `expression`, waits, and writes it to a `.npy` file. Throws FileError if that fails, and for #bfloat16.
template <Element T>
void save_npy(const detail::Path& path, const Expr<T>& expression, Location where = Location::here()) {
  save_npy(path, expression.eval(where), where);
}

/// @}

}  // namespace isokern
