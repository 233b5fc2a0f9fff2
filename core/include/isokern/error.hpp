#pragma once

#include <isokern/detail/export.hpp>
#include <stdexcept>

namespace isokern {

/// The base of everything isokern throws. After any error, every device stays usable.
class ISOKERN_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A shape, rank, axis or stride that the operation cannot take.
class ISOKERN_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// A mistake in a kernel, found while tracing it or while running it.
class ISOKERN_API KernelError : public Error {
 public:
  using Error::Error;
};

/// A device that is absent, lacks a capability, or whose driver or compiler failed.
class ISOKERN_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// An allocation that failed even after the memory pool was emptied.
class ISOKERN_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read or written.
class ISOKERN_API FileError : public Error {
 public:
  using Error::Error;
};

/// A bug in isokern itself.
class ISOKERN_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace isokern
