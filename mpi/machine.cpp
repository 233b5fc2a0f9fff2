#include "mpi/machine.hpp"

#include <sched.h>

#include <algorithm>
#include <isokern/detail/runtime.hpp>
#include <vector>

#include "core/support/environment.hpp"

namespace isokern::detail {
namespace {

std::string chosen_device() { return normalize_device_id(environment("ISOKERN_DEVICE")); }

/// By their ids, since ik::devices() would load every driver.
std::vector<Device> devices_of_backend(const std::string& backend) {
  std::vector<Device> found;
  try {
    while (true) found.push_back(device(fmt::format("{}:{}", backend, found.size())));
  } catch (const DeviceError&) {
    return found;
  }
}

}  // namespace

Seat share_machine(MPI_Comm ranks, const Call& call) {
  MPI_Comm machine = MPI_COMM_NULL;
  call.check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(machine, &rank);
  MPI_Comm_size(machine, &size);

  struct Claim {
    cpu_set_t cores;
    int64_t device;
  } own{{}, hash_of(chosen_device())};
  if (sched_getaffinity(0, sizeof own.cores, &own.cores) != 0) CPU_ZERO(&own.cores);
  std::vector<Claim> all(static_cast<size_t>(size));
  const int status = MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, machine);
  MPI_Comm_free(&machine);
  call.check(status);

  share_cores(static_cast<int>(std::ranges::count_if(all, [&](Claim other) {
    CPU_AND(&other.cores, &other.cores, &own.cores);
    return CPU_COUNT(&other.cores) > 0;
  })));
  return {rank, static_cast<int>(std::ranges::count(all.begin(), all.begin() + rank, own.device, &Claim::device))};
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

}  // namespace isokern::detail
