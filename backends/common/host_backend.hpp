// What the `cpu` and `reference` backends share: host memory and synchronous streams.
#pragma once

#include "core/device/backend.hpp"

namespace isokern::detail {

/// A stream that does each piece of work during the call that submits it.
class HostStream : public Stream {
 public:
  void upload(DevicePointer target, const void* source, size_t bytes) override;
  void download(void* target, DevicePointer source, size_t bytes) override;
  void copy(DevicePointer target, DevicePointer source, size_t bytes) override;

  std::unique_ptr<StreamEvent> mark(bool timed) override;
  void await(StreamEvent& /*event*/) override {}
  void synchronize() override {}
  void* native() override { return nullptr; }

 private:
  virtual void copy_bytes(void* target, const void* source, size_t bytes);
};

/// A device whose memory is the host's.
class HostBackend : public Backend {
 public:
  static DeviceInfo describe(std::string name, std::string driver);

  void* allocate(size_t bytes) override;
  void release(void* memory) noexcept override;
  std::shared_ptr<void> allocate_pinned(size_t bytes) override;
  Residence check_foreign(void* /*memory*/, int64_t /*low*/, int64_t /*high*/) override { return Residence::device; }

  [[nodiscard]] bool is_synchronous() const override { return true; }
  std::unique_ptr<Stream> create_stream() override { return std::make_unique<HostStream>(); }
  std::unique_ptr<Stream> adopt_stream(void* native) override;
  void* native_context() override { return nullptr; }
};

}  // namespace isokern::detail
