#include "mpi/channel.hpp"

#include <mutex>
#include <vector>

#include "mpi/calls.hpp"

namespace isokern::detail {

/// The communicator and its pending vote. The State outlives its Channel until the other ranks have received the last
/// vote.
struct Channel::State {
  MPI_Comm native = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int64_t gone = -1;  // a rank whose last vote this one has heard; there are no votes after that
  bool has_left = false;
  Ballot ballot;
  MPI_Request request = MPI_REQUEST_NULL;

  // Starts a vote. It cannot use MPI_Allreduce: the last vote must not block, and a blocking collective does not match
  // a non-blocking one.
  int cast(const Ballot& vote) {
    ballot = vote;
    return MPI_Iallreduce(MPI_IN_PLACE, &ballot, sizeof ballot / sizeof(int64_t), MPI_INT64_T, MPI_MAX, native,
                          &request);
  }
  void leave() {
    if (!std::exchange(has_left, true) && gone < 0) cast({.leaving_rank = rank});
  }
};

namespace {

/// The channels whose communicators are not yet freed.
class Registry {
 public:
  /// The process's registry. It is never destroyed, since MPI may be finalised during exit.
  static Registry& get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  void add(std::shared_ptr<Channel::State> state) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(states_, [](const auto& old) { return old->has_left && free_if_heard(*old); });
    states_.push_back(std::move(state));
  }

  void leave(Channel::State& state) {
    const std::scoped_lock lock(mutex_);
    state.leave();
  }

 private:
  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
  Registry() {
    int key = MPI_KEYVAL_INVALID;
    const auto on_finalize = [](MPI_Comm /*self*/, int /*key*/, void* registry, void* /*extra*/) {
      static_cast<Registry*>(registry)->close_all();
      return MPI_SUCCESS;
    };
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
    MPI_Comm_free_keyval(&key);
  }

  static bool free_if_heard(Channel::State& state) {
    int heard = 0;
    MPI_Test(&state.request, &heard, MPI_STATUS_IGNORE);
    if (heard != 0) MPI_Comm_free(&state.native);
    return heard != 0;
  }

  void close_all() {
    const std::scoped_lock lock(mutex_);
    for (const auto& state : states_) state->leave();
    for (const auto& state : states_) {
      MPI_Wait(&state->request, MPI_STATUS_IGNORE);
      MPI_Comm_free(&state->native);
    }
    states_.clear();
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<Channel::State>> states_;
};

}  // namespace

Channel::Channel(MPI_Comm ranks, const Call& call) : state_(std::make_shared<State>()) {
  call.require_mpi();
  if (ranks == MPI_COMM_NULL) call.fail<MpiError>("expected a communicator that has this rank, got MPI_COMM_NULL");
  int is_inter = 0;
  call.check(MPI_Comm_test_inter(ranks, &is_inter));
  if (is_inter != 0) call.fail<MpiError>("got an inter-communicator; join its groups with MPI_Intercomm_merge");

  call.check(MPI_Comm_dup(ranks, &state_->native));
  MPI_Comm_set_errhandler(state_->native, MPI_ERRORS_RETURN);
  MPI_Comm_rank(state_->native, &state_->rank);
  MPI_Comm_size(state_->native, &state_->size);
  Registry::get().add(state_);
}

Channel::~Channel() { Registry::get().leave(*state_); }

MPI_Comm Channel::native() const { return state_->native; }
int Channel::rank() const { return state_->rank; }
int Channel::size() const { return state_->size; }

Ballot Channel::vote(Ballot ballot, const Call& call) {
  call.require_mpi();
  if (state_->gone < 0) {
    call.check(with_lent_gpu([&] {
      const int status = state_->cast(ballot);
      return status != MPI_SUCCESS ? status : MPI_Wait(&state_->request, MPI_STATUS_IGNORE);
    }));
    state_->gone = state_->ballot.leaving_rank;
  }
  if (state_->gone >= 0) {
    call.fail<MpiError>("rank {} has dropped this communicator, or ended; every rank must make the same calls",
                        state_->gone);
  }
  return state_->ballot;
}

}  // namespace isokern::detail
