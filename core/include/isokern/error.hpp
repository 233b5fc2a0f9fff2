// The exceptions that isokern throws.
#pragma once

#include <isokern/detail/export.hpp>
#include <stdexcept>

namespace isokern {

/// @addtogroup api_errors
/// @{

/// The base of everything that isokern throws. The message gives the caller's file and line, the operation and the
/// remedy. After an error the device stays usable, unless a kernel that opted out of bounds checks wrote out of range.
///
/// Error itself is thrown for a misuse on the host that fits no subclass, such as an Array that refers to nothing, or
/// an Expr whose input has been written.
class ISOKERN_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown for a shape, rank, axis or stride that the operation cannot take.
class ISOKERN_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// Thrown for a mistake in a kernel, found while tracing it or while running it.
class ISOKERN_API KernelError : public Error {
 public:
  using Error::Error;
};

/// Thrown for a device that is absent, lacks a capability, or whose driver or compiler failed.
class ISOKERN_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// Thrown for an allocation that failed even after the memory pool was emptied.
class ISOKERN_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// Thrown for a file that cannot be read or written, or is damaged.
class ISOKERN_API FileError : public Error {
 public:
  using Error::Error;
};

/// Thrown for a bug in isokern itself.
class ISOKERN_API InternalError : public Error {
 public:
  using Error::Error;
};

/// @}

}  // namespace isokern
