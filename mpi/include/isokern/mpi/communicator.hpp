// The MPI environment, and sets of ranks with their collective calls.
#pragma once

#include <mpi.h>

#include <functional>
#include <isokern/accumulator.hpp>
#include <isokern/combiners.hpp>
#include <isokern/error.hpp>
#include <isokern/launch.hpp>
#include <isokern/makers.hpp>
#include <isokern/operators.hpp>
#include <memory>
#include <optional>

namespace isokern {
namespace detail {

class Ranks;

/// An array of any type, to be sent. An empty handle is refused later, when all ranks can hear of it.
struct Field {
  template <Storable T>
  Field(const Array<T>& array) : item_size(sizeof(T)) {
    if constexpr (Element<T>) type = type_of<T>;
    try {
      view = Access::view(array, Location::here());
    } catch (const Error&) {
      view = nullptr;
    }
  }

  ViewPtr view;
  int item_size;
  Type type = Type::none;  // stays `none` for a struct
};

}  // namespace detail

namespace mpi {

/// @addtogroup api_mpi
/// @{

/// Thrown for a failure of MPI or of another rank, and for ranks that make different calls.
class ISOKERN_API MpiError : public Error {
 public:
  using Error::Error;
};

/// Initialises MPI, and finalises it at the end of the scope. It does neither if the application has initialised MPI.
class ISOKERN_API Environment {
 public:
  /// Initialises MPI, unless the application has.
  explicit Environment(Location where = Location::here());
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  /// Finalises MPI, if the constructor initialised it.
  ~Environment();

 private:
  bool finalizes_ = false;
};

/// A shared handle to a set of ranks, for one thread at a time. Its constructor, barrier() and the calls that move data
/// are *collective*: every rank makes them, in one order.
///
/// Once it is made, a mistake in a collective call throws on all ranks. They get ShapeError if they differ in a shape,
/// and MpiError if they differ in the call, a type, the root or the combiner, or if one has dropped its last handle.
class ISOKERN_API Communicator {
 public:
  /// Makes a communicator on a duplicate of `ranks`, so that its messages never meet the application's. It is
  /// collective. Make the first one before using a device, so that ranks on the same cores divide them.
  explicit Communicator(MPI_Comm ranks = MPI_COMM_WORLD, Location where = Location::here());
  /// Makes another handle to the same ranks. It is not collective.
  Communicator(const Communicator&) = default;  // a move copies, so no handle is ever empty
  /// Rebinds the handle to another set of ranks.
  Communicator& operator=(const Communicator&) = default;
  /// Drops the handle. After the last one, the other ranks' collective calls throw MpiError.
  ~Communicator() = default;

  /// This rank's number, from 0.
  [[nodiscard]] int rank() const;
  /// The number of ranks.
  [[nodiscard]] int size() const;
  /// This rank's number among the communicator's ranks on its machine.
  [[nodiscard]] int local_rank() const;

  /// This rank's own device. The ranks of a machine that have the same `ISOKERN_DEVICE` take turns among the devices
  /// that are like the default one, unless the variable has a device's number.
  [[nodiscard]] Device device(Location where = Location::here()) const;

  /// Waits until every rank has called it. It is collective, and does not wait for devices.
  void barrier(Location where = Location::here()) const;

  /// Gives every rank the ranks' arrays, combined element by element in their own type and from the left, as in
  /// `combine(combine(rank0, rank1), rank2)`. It is collective. `combine` takes two Vals, and need not be associative.
  template <Element T, class Combine>
  [[nodiscard]] Array<T> all_reduce(const Array<T>& values, const Combine& combine,
                                    Location where = Location::here()) const {
    const auto fold = [&](const detail::ViewPtr& from, const detail::ViewPtr& to) {
      const Array<T> rows(from);
      const Array<T> folded(to);
      const auto body = [&](const Index& i) {
        Val<T> total = rows(0, i);
        for (const Int& row : range(1, rows.shape()[0])) total = combine(Val<T>(total), Val<T>(rows(row, i)));
        folded[i] = total;
      };
      launch(folded.shape(), body, {.name = "all_reduce"}, where);
    };
    return Array<T>(reduce_field(values, name_of<Combine>(), fold, where));
  }
  /// Gives every rank the ranks' host numbers, combined from the left in their own type. It is collective, needs no
  /// compiler, and opens no GPU.
  template <Element T, class Combine>
  [[nodiscard]] T all_reduce(T value, const Combine& combine, Location where = Location::here()) const {
    return all_reduce(array(std::vector{value}, {isokern::device("reference", where), where}), combine, where)
        .item(where);
  }
  /// Gives every rank a new Accumulator with the exact sums over all ranks, which do not depend on how the terms were
  /// dealt out. It is collective.
  template <class T>
  [[nodiscard]] Accumulator<T> all_reduce(const Accumulator<T>& own, Location where = Location::here()) const {
    return Accumulator<T>(own.sums().from_integers(all_reduce(own.sums().to_integers(where), Sum{}, where), where));
  }

  /// Gives `root` the ranks' arrays, which have one shape, stacked along a new first axis. It is collective; the other
  /// ranks get an empty `std::optional`.
  template <Storable T>
  [[nodiscard]] std::optional<Array<T>> gather(const Array<T>& values, int root = 0,
                                               Location where = Location::here()) const {
    const detail::ViewPtr stacked = gather_field(values, root, where);
    return stacked ? std::optional(Array<T>(stacked)) : std::nullopt;
  }
  /// Gives every rank the ranks' arrays, which have one shape, stacked along a new first axis. It is collective.
  template <Storable T>
  [[nodiscard]] Array<T> all_gather(const Array<T>& values, Location where = Location::here()) const {
    return Array<T>(gather_field(values, std::nullopt, where));
  }

 private:
  friend class Decomposition;
  using Fold = std::function<void(const detail::ViewPtr& rows, const detail::ViewPtr& folded)>;

  template <class Combine>
  static constexpr const char* name_of() {
    return std::is_same_v<Combine, Sum>       ? "ik::Sum"
           : std::is_same_v<Combine, Product> ? "ik::Product"
           : std::is_same_v<Combine, Min>     ? "ik::Min"
           : std::is_same_v<Combine, Max>     ? "ik::Max"
                                              : "a function";
  }

  [[nodiscard]] detail::ViewPtr reduce_field(const detail::Field& field, const char* combiner, const Fold& fold,
                                             Location where) const;
  [[nodiscard]] detail::ViewPtr gather_field(const detail::Field& field, std::optional<int> root, Location where) const;

  std::shared_ptr<detail::Ranks> ranks_;
};

/// @}

}  // namespace mpi
}  // namespace isokern
