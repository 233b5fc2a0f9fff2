// A device's kernels in memory: recordings, the variants of each, and the programs that variants share.
#pragma once

#include <cstring>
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

/// What tells one kernel from another.
struct Identity {
  std::vector<Node> nodes;
  std::string name;
  Math math = Math::exact;

  [[nodiscard]] bool matches(const Recording& recording, const LaunchOptions& options) const {
    return nodes.size() == recording.nodes.size() && name == options.name && math == options.math &&
           std::memcmp(nodes.data(), recording.nodes.data(), nodes.size() * sizeof(Node)) == 0;
  }
};

/// Compiled code, and how to call it.
struct Variant {
  const Identity* identity;
  std::vector<ir::ScalarClass> scalars;  // the host numbers that it serves
  ir::Kernel signature;                  // the kernel without its code
  Program* program;
};

class KernelCache {
 public:
  struct Choice {
    const Variant* variant;
    bool compiled;
    bool provisional = false;  // the general variant stands in until a specialisation is worth compiling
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
    Identity identity;
    ir::Kernel kernel;
    ir::Routes routes;

    std::mutex mutex;  // for what follows
    std::vector<ir::ScalarClass> scalars;
    std::vector<Specialization> specializations;  // for the present classes of `scalars`
    int compiled_specializations = 0;
    const Variant* general = nullptr;
    std::deque<Variant> variants;
  };

  Entry& find(const Recording& recording, const LaunchOptions& options);
  static Specialization& specialization(Entry& entry, const Recording& recording, const ir::Layout& layout);
  Choice build(Entry& entry, const ir::Layout& layout, std::vector<ir::ScalarClass> scalars);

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
