// What a Communicator refers to: the ranks, their shares of each machine's cores and devices, and their agreement on
// each collective call.
#pragma once

#include <exception>
#include <functional>
#include <isokern/device.hpp>
#include <isokern/mpi/communicator.hpp>
#include <optional>
#include <set>
#include <string>

#include "mpi/calls.hpp"
#include "mpi/channel.hpp"

namespace isokern::detail {

/// A rank's position among the ranks that run on the same machine.
struct Seat {
  int local_rank;  // its index among all of them
  int turn;        // its index among those that have the same ISOKERN_DEVICE
};

/// Finds this rank's seat, and tells the `cpu` backend how many ranks may run on this rank's cores. All ranks must call
/// it.
Seat share_machine(MPI_Comm ranks, const Call& call);

/// The device for a rank. Unless ISOKERN_DEVICE names one exactly, the ranks of a machine are dealt round-robin to the
/// devices that are like the default one.
Device device_of(const Seat& seat, Location where);

/// The arguments of a collective call as text, which the ranks compare.
struct Arguments {
  std::string kinds = {};   // ranks that differ in these get an MpiError
  std::string shapes = {};  // ranks that differ in these get a ShapeError
};

class Ranks {
 public:
  Ranks(MPI_Comm ranks, const Call& call);

  [[nodiscard]] MPI_Comm native() const { return channel_.native(); }
  [[nodiscard]] int rank() const { return channel_.rank(); }
  [[nodiscard]] int size() const { return channel_.size(); }
  [[nodiscard]] const Seat& seat() const { return seat_; }

  /// Starts a collective call. `prepare` does all that may fail before messages are sent. Throws on every rank if it
  /// threw on any, or if the ranks differ in the operation or in what it returned.
  void agree(const Call& call, const std::function<Arguments()>& prepare);

  /// How the start of an exchange has gone.
  struct Agreement {
    bool was_voted = false;
    /// Empty after a vote. If any neighbours differ, this rank must still trade its data with the others, and then call
    /// fail_with_all.
    Answers answers = {};
    Ballot ballot = {};
  };
  /// As `agree`, for an exchange. If the same one has passed a vote before, only the neighbours are asked, and
  /// told of the `gpu` that it uses.
  Agreement agree_with(std::span<const int> neighbours, const std::optional<Device>& gpu, const Call& call,
                       const std::function<Arguments()>& prepare);
  [[noreturn]] void fail_with_all(const Agreement& agreement, const Call& call);

  /// Calls `work`, which the ranks do not run in step. A collective call inside it throws MpiError.
  void apart(const std::function<void()>& work);

  /// Throws MpiError unless there is such a rank.
  void require_root(int root, const Call& call) const;

 private:
  /// Calls `prepare`, and returns this rank's ballot. What that has thrown goes to `failure`.
  Ballot state(const Call& call, const std::function<Arguments()>& prepare, std::exception_ptr& failure) const;
  void vote(const Ballot& own, const std::exception_ptr& failure, const Call& call);

  Channel channel_;
  Seat seat_;
  std::string machine_;  // its name
  bool is_apart_ = false;
  /// The kinds and shapes of the exchanges that have passed a vote since the last mistake. All ranks have the same.
  std::set<std::pair<std::string, std::string>> approved_;
};

/// The field's view; throws if its handle was empty.
const View& view_of(const Field& field, const Call& call);
/// The field's element type as text: "float", or "a struct of 12 bytes".
std::string type_name(const Field& field);

}  // namespace isokern::detail
