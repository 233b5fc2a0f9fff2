// Once MPI has a GPU's memory, that GPU is current in votes and at MPI's end, and at no other time.
// The argument is the mock HIP runtime.
#include <dlfcn.h>

#include <cstdio>
#include <isokern/mpi.hpp>
#include <string>

namespace ik = isokern;

namespace {

int (*get_device)(int*) = nullptr;
std::string seen;

void note(const char* moment) {
  int device = -1;
  get_device(&device);
  seen += std::string(moment) + " on " + std::to_string(device) + ". ";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): they stand in for MPI's own

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  note("wait");
  return PMPI_Waitall(count, requests, statuses);
}

int MPI_Finalize() {
  note("end");
  return PMPI_Finalize();
}

// NOLINTEND(readability-identifier-naming)

int main(int count, char** arguments) {
  if (count != 2) return 2;
  get_device = reinterpret_cast<int (*)(int*)>(dlsym(dlopen(arguments[1], RTLD_NOW), "hipGetDevice"));
  {
    const ik::mpi::Environment mpi;
    const ik::mpi::Communicator world;
    const ik::Array<float> values = ik::empty<float>(4, ik::device("hip"));
    world.barrier();
    static_cast<void>(world.all_gather(values));
    note("between");
    world.barrier();
  }
  note("after");
  std::puts(seen.c_str());
  return seen == "wait on 7. wait on 0. wait on 0. between on 7. wait on 0. end on 0. after on 7. " ? 0 : 1;
}
