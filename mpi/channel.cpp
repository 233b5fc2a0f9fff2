#include "mpi/channel.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <thread>

namespace isokern::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int letter_tag = 1;  // data has 0
/// How long a rank that knows of a mistake waits for all others to hear of it.
constexpr std::chrono::seconds patience{10};

int size_of(MPI_Comm ranks) {
  int size = 0;
  MPI_Comm_size(ranks, &size);
  return size;
}

int rank_in(MPI_Comm ranks) {
  int rank = 0;
  MPI_Comm_rank(ranks, &rank);
  return rank;
}

}  // namespace

struct Letter {
  enum class Kind : int64_t { ballot, greeting, refusal, farewell };  // NOLINT(performance-enum-size): Head has no gaps
  struct Head {
    Kind kind;
    int64_t votes;  // how many its sender had completed
    int64_t step;
    int64_t gpu;  // in a greeting
  };

  Head head;
  int sender;
  std::string text;  // the bytes of a ballot, or the cause of a farewell
};

/// The rank that one exchanges ballots with in each round of a vote, by recursive doubling. Each rank past the greatest
/// power of two only gives its ballot to a lower one, its guardian, and gets the result back.
struct VotingPartners {
  VotingPartners(int rank, int size) {
    const auto doubling = static_cast<int>(std::bit_floor(static_cast<unsigned>(size)));
    if (rank >= doubling) rounds.push_back(rank - doubling);
    if (rank < size - doubling) ward = rank + doubling;
    for (int bit = 1; rank < doubling && bit < doubling; bit *= 2) rounds.push_back(rank ^ bit);
  }

  std::vector<int> rounds;
  std::optional<int> ward;
};

/// The communicator and its letters. The State outlives its Channel until each acquaintance has said farewell too.
class Channel::State {
 public:
  explicit State(MPI_Comm ranks) : native(ranks), rank(rank_in(ranks)), size(size_of(ranks)), partners_(rank, size) {
    acquaintances.insert(partners_.rounds.begin(), partners_.rounds.end());
    if (partners_.ward) acquaintances.insert(*partners_.ward);
  }

  Ballot vote(Ballot ballot, const Call& call) {
    bool is_whole = !partners_.ward || await_ballot(*partners_.ward, ballot, call);
    for (auto partner = partners_.rounds.begin(); is_whole && partner != partners_.rounds.end(); ++partner) {
      call.check(send(*partner, Letter::Kind::ballot, ballot.to_bytes()));
      is_whole = await_ballot(*partner, ballot, call);
    }
    if (!is_whole) {
      leave(fmt::format("{}. Some ranks did not hear of that within {} s, so this communicator has ended",
                        ballot.describe_mistake(), patience.count()));
      if (!ballot.shows_mistake()) require_open(call);
      return ballot;
    }
    if (partners_.ward) call.check(send(*partners_.ward, Letter::Kind::ballot, ballot.to_bytes()));
    ++votes_;
    step = 0;
    deadline_.reset();
    call.check(finish_sending());
    return ballot;
  }

  Answers greet(std::span<const int> neighbours, Ballot& ballot, int64_t gpu, const Call& call) {
    const std::string own = ballot.to_bytes();
    const std::optional<Statement> statement = ballot.first;
    for (const int neighbour : neighbours) call.check(send(neighbour, Letter::Kind::greeting, own, gpu));
    std::vector<int> awaited(neighbours.begin(), neighbours.end());
    Answers answers;
    std::vector<int>& differing = answers.differing;
    const auto read = [&](const Letter& letter) {
      if (letter.head.kind == Letter::Kind::ballot || letter.head.votes != votes_) return false;
      const bool is_greeting = letter.head.kind == Letter::Kind::greeting;
      if (is_greeting && letter.head.step > step) return false;
      if ((is_greeting && letter.head.step < step) || std::erase(awaited, letter.sender) == 0) {
        call.check(send(letter.sender, Letter::Kind::refusal, own));
        return true;
      }
      answers.shares_gpu = answers.shares_gpu || (is_greeting && letter.head.gpu == gpu);
      const Ballot answer = Ballot::from_bytes(letter.text);
      if (is_greeting && answer.first && statement && answer.first->agrees_with(*statement)) return true;
      ballot.merge(answer);
      differing.push_back(letter.sender);
      return true;
    };
    for (;; call.check(receive(true))) {
      inbox_.remove_if(read);
      for (const auto& [sender, farewell] : farewells_) {
        if (std::erase(awaited, sender) > 0) differing.push_back(sender);
      }
      if (awaited.empty()) break;
    }
    if (!differing.empty()) {
      deadline_ = Clock::now() + patience;
      return answers;
    }
    ++step;
    call.check(finish_sending());
    return answers;
  }

  void require_open(const Call& call) const {
    if (cause_) call.fail<MpiError>("{}", *cause_);
  }

  void leave(const std::string& cause) {
    if (cause_) return;
    cause_ = cause;
    for (const int acquaintance : acquaintances) send(acquaintance, Letter::Kind::farewell, cause);
  }
  void leave() {
    leave(fmt::format("rank {} has dropped this communicator, or ended; every rank must make the same calls", rank));
    is_dropped_ = true;
  }

  /// Frees the communicator, if it is dropped and no letter is under way any more. Returns whether it has.
  bool close_if_heard() {
    if (!is_dropped_) return false;
    receive(false);
    int are_sent = 0;
    MPI_Testall(static_cast<int>(sends_.size()), sends_.data(), &are_sent, MPI_STATUSES_IGNORE);
    if (are_sent == 0 || farewells_.size() < acquaintances.size()) return false;
    MPI_Comm_free(&native);
    return true;
  }

  MPI_Comm native;
  const int rank;
  const int size;
  int64_t step = 0;
  std::set<int> acquaintances;  // all that may wait for a letter of this rank; the last to each is a farewell

 private:
  /// Merges a partner's ballot into `ballot`. Returns false if patience has run out, and throws if a rank has left.
  bool await_ballot(int partner, Ballot& ballot, const Call& call) {
    bool has_come = false;
    const auto read = [&](const Letter& letter) {
      const bool is_greeting = letter.head.kind == Letter::Kind::greeting;
      if (letter.head.votes != votes_ || !(is_greeting || letter.sender == partner)) return false;
      ballot.merge(Ballot::from_bytes(letter.text));
      has_come = has_come || !is_greeting;
      if (is_greeting) call.check(send(letter.sender, Letter::Kind::refusal, ballot.to_bytes()));
      if (is_greeting && !deadline_) deadline_ = Clock::now() + patience;
      return true;
    };
    for (;; call.check(receive(!deadline_))) {
      inbox_.remove_if(read);
      // A rank that has left after this vote has also cast its ballot in it.
      for (const auto& [sender, farewell] : farewells_) {
        if (farewell.head.votes <= votes_) leave(farewell.text);
      }
      require_open(call);
      if (has_come) return true;
      if (deadline_ && Clock::now() > *deadline_) return false;
      if (deadline_) std::this_thread::yield();
    }
  }

  int send(int peer, Letter::Kind kind, const std::string& text, int64_t gpu = 0) {
    const Letter::Head head{kind, votes_, step, gpu};
    const std::string& bytes =
        sent_.emplace_back(std::string(reinterpret_cast<const char*>(&head), sizeof head) + text);
    return MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer, letter_tag, native,
                     &sends_.emplace_back(MPI_REQUEST_NULL));
  }

  int finish_sending() {
    const int status = MPI_Waitall(static_cast<int>(sends_.size()), sends_.data(), MPI_STATUSES_IGNORE);
    sends_.clear();
    sent_.clear();
    return status;
  }

  /// Takes in the next letter of any rank. Unless it `waits`, there may be none.
  int receive(bool waits) {
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status envelope{};
    int has_come = 1;
    int status = waits ? MPI_Mprobe(MPI_ANY_SOURCE, letter_tag, native, &message, &envelope)
                       : MPI_Improbe(MPI_ANY_SOURCE, letter_tag, native, &has_come, &message, &envelope);
    if (status != MPI_SUCCESS || has_come == 0) return status;
    int count = 0;
    MPI_Get_count(&envelope, MPI_BYTE, &count);
    Letter letter{{}, envelope.MPI_SOURCE, std::string(static_cast<size_t>(count), '\0')};
    status = MPI_Mrecv(letter.text.data(), count, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    letter.text.erase(0, letter.text.copy(reinterpret_cast<char*>(&letter.head), sizeof letter.head));
    if (letter.head.kind == Letter::Kind::farewell) {
      farewells_.emplace(envelope.MPI_SOURCE, std::move(letter));
    } else {
      inbox_.push_back(std::move(letter));
    }
    return status;
  }

  VotingPartners partners_;
  int64_t votes_ = 0;
  std::optional<Clock::time_point> deadline_;  // set once a greeting has shown a mistake
  std::optional<std::string> cause_;           // why this rank has left
  bool is_dropped_ = false;

  std::list<Letter> inbox_;
  std::map<int, Letter> farewells_;  // by sender
  std::deque<std::string> sent_;     // the bytes of `sends_`
  std::vector<MPI_Request> sends_;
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
    std::erase_if(states_, [](const auto& old) { return old->close_if_heard(); });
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

  void close_all() {
    const std::scoped_lock lock(mutex_);
    for (const auto& state : states_) state->leave();
    while (!states_.empty()) std::erase_if(states_, [](const auto& state) { return state->close_if_heard(); });
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<Channel::State>> states_;
};

}  // namespace

Channel::Channel(MPI_Comm ranks, const Call& call) {
  call.require_mpi();
  if (ranks == MPI_COMM_NULL) call.fail<MpiError>("expected a communicator that has this rank, got MPI_COMM_NULL");
  int is_inter = 0;
  call.check(MPI_Comm_test_inter(ranks, &is_inter));
  if (is_inter != 0) call.fail<MpiError>("got an inter-communicator; join its groups with MPI_Intercomm_merge");

  MPI_Comm own = MPI_COMM_NULL;
  call.check(MPI_Comm_dup(ranks, &own));
  MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
  state_ = std::make_shared<State>(own);
  Registry::get().add(state_);
}

Channel::~Channel() { Registry::get().leave(*state_); }

MPI_Comm Channel::native() const { return state_->native; }
int Channel::rank() const { return state_->rank; }
int Channel::size() const { return state_->size; }
int64_t Channel::step() const { return state_->step; }

void Channel::acquaint(std::span<const int> neighbours) {
  state_->acquaintances.insert(neighbours.begin(), neighbours.end());
}

Ballot Channel::vote(Ballot ballot, const Call& call) {
  call.require_mpi();
  state_->require_open(call);
  with_lent_gpu([&] { ballot = state_->vote(std::move(ballot), call); });
  return ballot;
}

Answers Channel::greet(std::span<const int> neighbours, Ballot& ballot, int64_t gpu, const Call& call) {
  call.require_mpi();
  state_->require_open(call);
  Answers answers;
  with_lent_gpu([&] { answers = state_->greet(neighbours, ballot, gpu, call); });
  return answers;
}

}  // namespace isokern::detail
