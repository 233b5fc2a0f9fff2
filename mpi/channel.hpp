// A private communicator on which ranks vote before each collective call, so that none waits for one that has gone.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "mpi/calls.hpp"

namespace isokern::detail {

/// What a rank contributes to a vote. The vote gives the maximum of each member over the ranks, so a negated member
/// gives a minimum.
struct Ballot {
  int64_t hash = 0;
  int64_t negated_hash = 0;
  int64_t negated_failing_rank = INT64_MIN;
  int64_t leaving_rank = -1;
};

class Channel {
 public:
  Channel(MPI_Comm ranks, const Call& call);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  /// Casts a last vote, which says that this rank has left. It does not wait for the others.
  ~Channel();

  [[nodiscard]] MPI_Comm native() const;
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// Casts `ballot`, waits for every rank's, and returns their maximum. Once a rank has left, this call and all later
  /// ones throw MpiError.
  Ballot vote(Ballot ballot, const Call& call);

  struct State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace isokern::detail
