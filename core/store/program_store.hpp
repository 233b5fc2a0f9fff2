// Where a device's programs come from: memory, else a bundle, else the disk cache, else its compiler.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <unordered_map>

#include "core/runtime/backend.hpp"
#include "core/store/loaded_bundles.hpp"

namespace isokern::detail {

class ProgramStore {
 public:
  enum class Reach : uint8_t { bundles, anywhere };
  enum class Origin : uint8_t { memory, loaded, compiled };

  struct Found {
    std::shared_ptr<Program>
        program;  // null if it is out of reach, or ISOKERN_JIT is off and it would have to be compiled
    Origin origin;
  };

  explicit ProgramStore(DeviceState& device) : device_(device) {}

  /// A program stays in memory for as long as something refers to it.
  Found find(const ir::Kernel& kernel, Reach reach);
  /// Unloads the programs that nothing refers to any more. If there are any, it waits for the device first.
  void unload_unused();

  /// How many of the loaded bundles serve this device. It never falls.
  size_t count_sections();
  /// The device's own, or those that a bundle's library kernels were tiled for.
  Limits limits();
  /// For an error: why no bundle had a kernel, and the remedy.
  std::string explain_miss();

 private:
  struct Slot {
    std::mutex mutex;  // held while compiling, so that other kernels are not held up
    std::weak_ptr<Program> program;
  };

  /// Programs that the device may still be running.
  struct Retired {
    std::mutex mutex;
    std::vector<std::unique_ptr<Program>> programs;
  };

  struct Served {
    const LoadedBundle* bundle;
    const Section* section;
  };

  void adopt(const LoadedBundle& bundle);
  void pass_over(const LoadedBundle& bundle, const std::string& reason);
  std::unique_ptr<Program> from_bundles(const ir::Kernel& kernel, const std::string& key);
  Origin from_disk_or_compiler(const ir::Kernel& kernel, const std::string& key, std::unique_ptr<Program>& program);

  DeviceState& device_;
  std::shared_ptr<Retired> retired_ = std::make_shared<Retired>();
  std::atomic<size_t> bundles_seen_ = 0;
  std::atomic<size_t> section_count_ = 0;

  std::mutex mutex_;  // for what follows
  std::unordered_map<std::string, std::shared_ptr<Slot>> slots_;
  std::vector<Served> sections_;
  std::set<const LoadedBundle*> passed_over_;
  std::string last_refusal_;
};

}  // namespace isokern::detail
