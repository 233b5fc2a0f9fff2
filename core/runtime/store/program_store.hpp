// Where a device's programs come from: memory, else a bundle, else the disk cache, else its compiler.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <unordered_map>

#include "core/device/backend.hpp"
#include "core/runtime/store/compile_service.hpp"
#include "core/runtime/store/loaded_bundles.hpp"

namespace isokern::detail {

class DeviceState;

class ProgramStore {
 public:
  /// How far `find` may go for a program that is not in memory.
  enum class Lookup : uint8_t { bundles, anywhere };

  struct Found {
    /// Null if the look-up does not reach it, or ISOKERN_JIT is off and it would have to be compiled.
    std::shared_ptr<FutureProgram> program = {};
    bool is_new = false;  // it was not in memory
  };

  explicit ProgramStore(DeviceState& device) : device_(device) {}

  /// Loads the kernel's program if it is stored, and else gives its compilation, which has not begun. A program stays
  /// in memory for as long as something refers to it.
  Found find(const ir::Kernel& kernel, Lookup lookup);
  /// Unloads the programs that nothing refers to any more. If there are any, it waits for the device first.
  void unload_unused();

  /// How many of the loaded bundles serve this device. It never falls.
  size_t count_sections();
  /// The device's own, or those that a bundle's library kernels were tiled for.
  Limits limits();
  /// For an error: why no bundle had a kernel, and the remedy.
  std::string explain_miss();

 private:
  /// Programs that the device may still be running.
  struct Retired {
    std::mutex mutex;
    std::vector<std::unique_ptr<FutureProgram>> programs;
  };

  struct Served {
    const LoadedBundle* bundle;
    const Section* section;
  };

  void adopt(const LoadedBundle& bundle);
  void pass_over(const LoadedBundle& bundle, const std::string& reason);
  std::unique_ptr<Program> from_bundles(const ir::Kernel& kernel, const std::string& key);
  std::unique_ptr<FutureProgram> from_disk_or_compiler(const ir::Kernel& kernel, const std::string& key);
  /// Null unless the program is in memory, or for Lookup::anywhere on its way there. The caller holds the mutex.
  std::shared_ptr<FutureProgram> known(const std::string& key, Lookup lookup) const;

  DeviceState& device_;
  std::shared_ptr<Retired> retired_ = std::make_shared<Retired>();
  std::atomic<size_t> bundles_seen_ = 0;
  std::atomic<size_t> section_count_ = 0;

  std::mutex mutex_;  // for what follows
  std::unordered_map<std::string, std::weak_ptr<FutureProgram>> programs_;
  std::vector<Served> sections_;
  std::set<const LoadedBundle*> passed_over_;
  std::string last_refusal_;
};

}  // namespace isokern::detail
