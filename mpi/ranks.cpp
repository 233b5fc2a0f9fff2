#include "mpi/ranks.hpp"

#include <sched.h>
#include <algorithm>
#include <exception>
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

Ranks::Ranks(MPI_Comm ranks, const Call& call) : channel_(ranks, call), seat_(share_machine(native(), call)) {}

void Ranks::agree(const Call& call, const std::function<Arguments()>& prepare) {
  if (is_apart_) {
    call.fail<MpiError>(
        "this is a collective call inside the work of an exchange, which ranks run on different numbers of boxes; "
        "make it after the exchange");
  }
  Arguments own;
  Ballot ballot;
  std::exception_ptr failure;
  std::string failure_class = "other";
  std::string message = "it threw something that is no std::exception";
  try {
    require_waitable(call.operation, call.where);
    own = prepare();
    ballot.hash = hash_of(joined(joined(call.operation, own.kinds), own.shapes));
    ballot.negated_hash = -ballot.hash;
  } catch (const std::exception& error) {
    failure = std::current_exception();
    if (dynamic_cast<const ShapeError*>(&error) != nullptr) failure_class = "shape";
    message = error.what();
  } catch (...) {
    failure = std::current_exception();
  }
  if (failure) ballot.negated_failing_rank = -rank();

  const Ballot all = channel_.vote(ballot, call);
  if (all.negated_failing_rank != Ballot().negated_failing_rank) {
    const auto failing = static_cast<int>(-all.negated_failing_rank);
    failure_class = text_of(failing, failure_class, call);
    message = text_of(failing, message, call);
    if (failure) std::rethrow_exception(failure);
    if (failure_class == "shape") call.fail<ShapeError>("rank {} failed: {}", failing, message);
    call.fail<MpiError>("rank {} failed: {}", failing, message);
  }
  if (all.hash != -all.negated_hash) fail_differing(own, call);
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

std::string Ranks::text_of(int rank, std::string own, const Call& call) const {
  int length = static_cast<int>(own.size());
  call.check(MPI_Bcast(&length, 1, MPI_INT, rank, native()));
  own.resize(static_cast<size_t>(length));
  call.check(MPI_Bcast(own.data(), length, MPI_CHAR, rank, native()));
  return own;
}

void Ranks::fail_differing(const Arguments& own, const Call& call) const {
  const auto of_rank = [&](int number) {
    return Arguments{text_of(number, joined(call.operation, own.kinds), call), text_of(number, own.shapes, call)};
  };
  const Arguments first = of_rank(0);
  int odd = first.kinds == joined(call.operation, own.kinds) && first.shapes == own.shapes ? size() : rank();
  call.check(MPI_Allreduce(MPI_IN_PLACE, &odd, 1, MPI_INT, MPI_MIN, native()));
  const Arguments other = of_rank(odd);
  if (first.kinds == other.kinds) {
    call.fail<ShapeError>("rank 0 has {}, but rank {} has {}; every rank must give the same", first.shapes, odd,
                          other.shapes);
  }
  call.fail<MpiError>("rank 0 calls {}, but rank {} calls {}; every rank must make the same calls, in one order",
                      first.kinds, odd, other.kinds);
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
