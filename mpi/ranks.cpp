#include "mpi/ranks.hpp"

#include <sched.h>
#include <algorithm>
#include <array>
#include <isokern/detail/runtime.hpp>
#include <vector>

#include "core/ir/types.hpp"
#include "core/support/environment.hpp"

namespace isokern::detail {
namespace {

std::string chosen_device() { return normalize_device_id(environment("ISOKERN_DEVICE")); }

/// The devices of one backend, opened by their ids, since ik::devices() would load every driver.
std::vector<Device> devices_of_backend(const std::string& backend) {
  std::vector<Device> found;
  try {
    while (true) found.push_back(device(fmt::format("{}:{}", backend, found.size())));
  } catch (const DeviceError&) {
    return found;
  }
}

std::string joined(const std::string& a, const std::string& b) { return b.empty() ? a : a + " " + b; }

std::string name_of_machine() {
  std::array<char, MPI_MAX_PROCESSOR_NAME + 1> name{};
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  return name.data();
}

}  // namespace

Seat share_machine(MPI_Comm ranks, const Call& call) {
  MPI_Comm machine = MPI_COMM_NULL;
  call.check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(machine, &rank);
  MPI_Comm_size(machine, &size);

  struct Resources {
    cpu_set_t cores;
    int64_t device;
  } own{{}, hash_of(chosen_device())};
  if (sched_getaffinity(0, sizeof own.cores, &own.cores) != 0) CPU_ZERO(&own.cores);
  std::vector<Resources> all(static_cast<size_t>(size));
  const int status = MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, machine);
  MPI_Comm_free(&machine);
  call.check(status);

  share_cores(static_cast<int>(std::ranges::count_if(all, [&](Resources other) {
    CPU_AND(&other.cores, &other.cores, &own.cores);
    return CPU_COUNT(&other.cores) > 0;
  })));
  return {rank, static_cast<int>(std::ranges::count(all.begin(), all.begin() + rank, own.device, &Resources::device))};
}

Device device_of(const Seat& seat, Location where) {
  const Device model = device(where);
  if (model.id() == model.info().backend || chosen_device() == model.id()) return model;
  std::vector<Device> alike = devices_of_backend(model.info().backend);
  std::erase_if(alike, [&](const Device& other) {
    return other.info().kind != model.info().kind || other.info().exact != model.info().exact;
  });
  return alike[static_cast<size_t>(seat.turn) % alike.size()];
}

Ranks::Ranks(MPI_Comm ranks, const Call& call)
    : channel_(ranks, call), seat_(share_machine(native(), call)), machine_(name_of_machine()) {}

Ballot Ranks::state(const Call& call, const std::function<Arguments()>& prepare, std::exception_ptr& failure) const {
  if (is_apart_) {
    call.fail<MpiError>(
        "this is a collective call inside the work of an exchange, which ranks run on different numbers of boxes; "
        "make it after the exchange");
  }
  Statement failed{channel_.step(), rank(), {}, "it threw something that is no std::exception"};
  try {
    require_waitable(call.operation, call.where);
    const Arguments own = prepare();
    return {.first = Statement{channel_.step(), rank(), joined(call.operation, own.kinds), own.shapes}};
  } catch (const std::exception& error) {
    failure = std::current_exception();
    if (dynamic_cast<const ShapeError*>(&error) != nullptr) failed.kinds = shape_failure;
    failed.shapes = error.what();
  } catch (...) {
    failure = std::current_exception();
  }
  return {.failure = failed};
}

void Ranks::vote(const Ballot& own, const std::exception_ptr& failure, const Call& call) {
  const Ballot all = channel_.vote(own, call);
  if (!all.shows_mistake()) return;
  approved_.clear();
  if (failure) std::rethrow_exception(failure);
  if (all.is_mistake_of_shapes()) call.fail<ShapeError>("{}", all.describe_mistake());
  call.fail<MpiError>("{}", all.describe_mistake());
}

void Ranks::agree(const Call& call, const std::function<Arguments()>& prepare) {
  std::exception_ptr failure;
  const Ballot own = state(call, prepare, failure);
  vote(own, failure, call);
}

Ranks::Agreement Ranks::agree_with(std::span<const int> neighbours, const std::optional<Device>& gpu, const Call& call,
                                   const std::function<Arguments()>& prepare) {
  constexpr size_t max_approved = 1024;
  std::exception_ptr failure;
  Agreement agreement{.ballot = state(call, prepare, failure)};
  const Statement own = agreement.ballot.first.value_or(Statement());
  if (approved_.contains({own.kinds, own.shapes})) {
    const int64_t identity = gpu ? hash_of(machine_ + gpu->info().pci_address) : 0;
    agreement.answers = channel_.greet(neighbours, agreement.ballot, identity, call);
    return agreement;
  }
  vote(agreement.ballot, failure, call);
  if (approved_.size() == max_approved) approved_.clear();
  approved_.emplace(own.kinds, own.shapes);
  channel_.acquaint(neighbours);
  return {.was_voted = true};
}

void Ranks::fail_with_all(const Agreement& agreement, const Call& call) {
  vote(agreement.ballot, nullptr, call);
  bug("a neighbour has refused an exchange, but the vote shows no mistake");
}

void Ranks::apart(const std::function<void()>& work) {
  struct Scope {
    bool& is_apart;
    ~Scope() { is_apart = false; }
  } const scope{is_apart_ = true};
  work();
}

void Ranks::require_root(int root, const Call& call) const {
  if (root < 0 || root >= size()) call.fail<MpiError>("expected a root from 0 to {}, got {}", size() - 1, root);
}

const View& view_of(const Field& field, const Call& call) {
  if (field.view == nullptr) fail_unbound(call.where);
  return *field.view;
}

std::string type_name(const Field& field) {
  if (field.type == Type::none) return fmt::format("a struct of {} bytes", field.item_size);
  return std::string(ir::cpp_name(field.type));
}

}  // namespace isokern::detail
