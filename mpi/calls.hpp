// Calling MPI, with its failures as exceptions.
#pragma once

#include <mpi.h>

#include <isokern/mpi/communicator.hpp>

#include "core/support/fail.hpp"
#include "core/support/integers.hpp"

namespace isokern::detail {

using mpi::MpiError;

/// Not negative. Unlike std::hash, it is the same for ranks that are built with different standard libraries.
inline int64_t hash_of(const std::string& text) {
  uint64_t hash = 0;
  for (const char letter : text) hash = mix(hash, static_cast<unsigned char>(letter));
  return static_cast<int64_t>(hash >> 1);
}

/// A public call: what its errors start with.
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

}  // namespace isokern::detail
