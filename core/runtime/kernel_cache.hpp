// A device's kernels in memory: recordings, the variants of each, and the programs that variants share.
#pragma once

#include <deque>
#include <isokern/launch.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/runtime/backend.hpp"
#include "core/runtime/plan.hpp"

namespace isokern::detail {

/// Compiled code, and how to call it.
struct Variant {
  ir::Kernel signature;  // the kernel without its code
  Program* program;
};

class KernelCache {
 public:
  struct Choice {
    const Variant* variant;
    bool compiled;
  };

  explicit KernelCache(DeviceState& device) : device_(device) {}

  /// The variant for this launch, compiled if need be, with `plan` made to match. Variants live as long as the cache.
  Choice choose(const Recording& recording, const Shape& shape, const LaunchOptions& options, Plan& plan);

 private:
  struct Specialization {
    ir::Layout layout;
    int64_t work = 0;  // the items that the general variant has run in its place
    const Variant* variant = nullptr;
  };

  struct Entry {
    std::vector<Node> nodes;
    std::string name;
    ir::Kernel kernel;
    ir::Routes routes;

    std::mutex mutex;  // for what follows
    std::vector<ir::ScalarClass> scalars;
    std::vector<Specialization> specializations;  // for the present classes of `scalars`
    int compiled_specializations = 0;
    const Variant* general = nullptr;
    std::deque<Variant> variants;
  };

  Entry& find(const Recording& recording, std::string_view name);
  static Specialization& specialization(Entry& entry, const Recording& recording, const ir::Layout& layout);
  Choice build(Entry& entry, ir::Kernel kernel);

  DeviceState& device_;
  std::mutex mutex_;
  std::unordered_multimap<uint64_t, std::unique_ptr<Entry>> entries_;

  struct SharedProgram {
    std::mutex mutex;  // held while compiling, so that other kernels are not held up
    std::unique_ptr<Program> program;
  };
  std::unordered_map<std::string, SharedProgram> programs_;  // by the IR's text
};

}  // namespace isokern::detail
