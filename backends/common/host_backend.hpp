#pragma once

#include "core/runtime/backend.hpp"

namespace isokern::detail {

/// A device whose memory is the host's, and whose kernels have run by the time they return.
class HostBackend : public Backend {
 public:
  static DeviceInfo describe(std::string name, std::string driver);

  void* allocate(size_t bytes) override;
  void release(void* memory) noexcept override;
  void check_foreign(void* /*memory*/, int64_t /*low*/, int64_t /*high*/) override {}

  void upload(Place target, const void* source, size_t bytes) override;
  void download(void* target, Place source, size_t bytes) override;
  void copy(Place target, Place source, size_t bytes) override;

  void synchronize() override {}
  NativeDevice native() override { return {}; }
};

}  // namespace isokern::detail
