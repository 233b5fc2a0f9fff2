// Calling MPI: its failures become exceptions, and the GPU whose memory it uses is made current.
#pragma once

#include <mpi.h>
#include <functional>
#include <isokern/device.hpp>
#include <isokern/mpi/communicator.hpp>

#include "core/support/fail.hpp"
#include "core/support/integers.hpp"

namespace isokern::detail {

using mpi::MpiError;

/// A hash that is never negative. Unlike std::hash, it is the same on ranks that are built with different standard
/// libraries.
inline int64_t hash_of(const std::string& text) {
  uint64_t hash = 0;
  for (const char letter : text) hash = mix(hash, static_cast<unsigned char>(letter));
  return static_cast<int64_t>(hash >> 1);
}

/// The name and source location of a call of the public API, with which its error messages start.
struct Call {
  const char* operation;
  Location where;

  template <class E, class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    detail::fail<E>(where, "{}: {}", operation, fmt::format(format, std::forward<Args>(args)...));
  }
  /// Throws MpiError unless `status`, from an MPI function, is success.
  void check(int status) const;
  /// Throws MpiError unless MPI is between its initialisation and its end.
  void require_mpi() const;
};

// MPI reaches a GPU's memory through the thread's current device, which isokern otherwise leaves alone. MPI does so in
// any call that makes progress and in MPI_Finalize, not only in the calls that are given the memory.

/// Records that this thread gives MPI the device's own memory. A device that is not a GPU is ignored.
void lend_to_mpi(const Device& device);

/// Runs `mpi_calls` with the GPU that this thread last gave to lend_to_mpi as the current device.
void with_lent_gpu(const std::function<void()>& mpi_calls);

}  // namespace isokern::detail
