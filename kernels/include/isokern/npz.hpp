// NumPy's .npz files: zip archives of named arrays.
#pragma once

#include <isokern/io.hpp>
#include <memory>

namespace isokern {

/// @addtogroup api_exchange
/// @{

/// How save_npz() stores the arrays.
enum class Compression : uint8_t {
  none,    ///< as `numpy.savez` does
  deflate  ///< as `numpy.savez_compressed` does
};

/// An array of any type with its name, for save_npz().
class NamedArray {
 public:
  /// Names an Array, or the values of an Expr.
  template <detail::ArrayLike X>
  NamedArray(std::string given, const X& values, Location where = Location::here())
      : NamedArray(std::move(given), std::make_shared<Array<detail::ElementOf<X>>>(values), where) {}

  /// The name, without ".npy".
  std::string name;
  /// @private Downloads the array.
  detail::PieceReader reader;

 private:
  template <class T>
  NamedArray(std::string given, std::shared_ptr<Array<T>> array, Location where)
      : name(std::move(given)), reader(*array, where), array_(std::move(array)) {}

  std::shared_ptr<const void> array_;
};

/// Writes arrays to a `.npz` file, as in `save_npz("state.npz", {{"x", x}, {"step", step}})`. Waits for their writers.
/// No suffix is added to `path`, and an old file is replaced only by a whole new one. Throws FileError if that fails,
/// for a name that is repeated or no valid UTF-8, and for #bfloat16.
ISOKERN_API void save_npz(const detail::Path& path, const std::vector<NamedArray>& arrays,
                          Compression compression = Compression::none, Location where = Location::here());

/// A shared handle to an open `.npz` file, from load_npz(). Each array is read when it is asked for.
class ISOKERN_API Npz {
 public:
  /// The default limit of load_npz(): 8 GiB.
  static constexpr int64_t default_max_bytes = int64_t{8} << 30;

  /// @private Use load_npz().
  Npz(const std::string& path, int64_t max_bytes, Location where);

  /// The names of the arrays, without ".npy", in the file's order.
  [[nodiscard]] const std::vector<std::string>& names() const;
  /// Whether the file has an array of this name.
  [[nodiscard]] bool contains(const std::string& name) const;

  /// Reads one array, as load_npy() does. Throws FileError if there is none of this name, if it has another type than
  /// `T`, or if it is damaged.
  template <Element T>
  [[nodiscard]] Array<T> get(const std::string& name, const detail::Placement& on = detail::anywhere()) const {
    return Array<T>(read(name, detail::type_of<T>, on.device, on.where));
  }

 private:
  struct Archive;

  [[nodiscard]] detail::ViewPtr read(const std::string& name, detail::Type type, const Device& device,
                                     Location where) const;

  std::shared_ptr<Archive> archive_;
};

/// Opens a `.npz` file, compressed or not. Throws FileError if it is damaged, or if its compressed arrays would
/// together unpack to more than `max_bytes`.
inline Npz load_npz(const detail::Path& path, int64_t max_bytes = Npz::default_max_bytes,
                    Location where = Location::here()) {
  return {path.text, max_bytes, where};
}

/// @}

}  // namespace isokern
