// A private communicator on which ranks agree before each collective call, so that none waits for one that does
// something else, or has gone.
//
// In a *vote*, all ranks merge their ballots, in about log2(ranks) messages each. An exchange that has passed a vote
// starts from then on with a *greeting* to each neighbour alone. A rank whose greeting is not returned calls a vote,
// and while it waits there it refuses all further greetings. So a mistake draws one ring of neighbours after another
// into that vote, where all learn of it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mpi/ballot.hpp"
#include "mpi/calls.hpp"

namespace isokern::detail {

/// What a greeting has shown of the neighbours.
struct Answers {
  std::vector<int> differing = {};  // those that do not make the same call
  bool shares_gpu = false;          // whether one has named this rank's GPU
};

class Channel {
 public:
  Channel(MPI_Comm ranks, const Call& call);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  /// Tells the ranks that might wait for this one that it has left. It does not wait for them.
  ~Channel();

  [[nodiscard]] MPI_Comm native() const;
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  /// The step for the statement of this rank's next call.
  [[nodiscard]] int64_t step() const;

  /// Returns all ranks' ballots, merged. Once a rank has left, this call and all later ones throw MpiError.
  ///
  /// If a greeting has shown a mistake, some ranks may never come, since they have ended their exchanges and block in
  /// the application's own code. After a while this rank then leaves, and returns what it knows.
  Ballot vote(Ballot ballot, const Call& call);

  /// Notes the neighbours that later greetings go to. Each must do the same for this rank, after the same vote.
  void acquaint(std::span<const int> neighbours);
  /// Greets the neighbours. If any make another call, their answers have been merged into `ballot`, and this rank's
  /// next call must be a vote with it. `gpu` identifies the one that the exchange uses, among those of all machines.
  Answers greet(std::span<const int> neighbours, Ballot& ballot, int64_t gpu, const Call& call);

  class State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace isokern::detail
