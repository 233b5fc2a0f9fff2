// A device's kernels in memory: recordings, and the variants of each.
#pragma once

#include <atomic>
#include <cstring>
#include <deque>
#include <isokern/launch.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/proof/prover.hpp"
#include "core/runtime/backend.hpp"
#include "core/runtime/plan.hpp"
#include "core/store/program_store.hpp"

namespace isokern::detail {

/// What tells one kernel from another.
struct Identity {
  std::vector<Node> nodes;
  std::string name;
  Math math = Math::exact;
  mutable std::atomic<uint64_t> last_used = 0;  // by the clock of its cache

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
  std::shared_ptr<Program> program;
};

class KernelCache {
 public:
  struct Choice {
    std::shared_ptr<const Variant> variant = {};  // null if an Attempt leaves the launch out
    std::shared_ptr<const proof::Proof> proof = {};
    bool compiled = false;
    bool provisional = false;  // it stands in until a specialisation is worth compiling
  };

  explicit KernelCache(DeviceState& device) : device_(device) {}

  /// The variant for this launch, compiled if need be, with `plan` made to match. If the variant reports, the log is
  /// added to the recording. Throws KernelError for what the launch's numbers prove wrong.
  Choice choose(Recording& recording, const Shape& shape, const LaunchOptions& options, Plan& plan);

  /// Keeps the kernel from being among the least recently used, which go when there are too many.
  void note_use(const Identity& identity) const {
    identity.last_used.store(clock_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  }

  /// For a bundle: lowers the variant that `choose` would want, the same with no integer compiled in, that for any
  /// size, and the general ones, and gives `take` each that is new.
  void lower_ahead(const Recording& recording, const Shape& shape, const LaunchOptions& options,
                   const std::function<void(const ir::Kernel&, const char* variant)>& take);

 private:
  struct Specialization {
    ir::Layout layout;
    int64_t work = 0;  // the items that the general variant has run in its place
    const Variant* variant = nullptr;
    const Variant* any_size = nullptr;  // from a bundle, to stand in rather than the general one
    size_t sections_searched = 0;
    bool is_out_of_reach = false;  // it cannot or may not be compiled
    bool is_lowered_ahead = false;
  };

  /// A kernel with one set of bounds checks.
  struct Form {
    ir::Guards guards;
    ir::Kernel kernel;
    ir::Routes routes;
    std::vector<Specialization> specializations = {};  // for the present classes of the entry's `scalars`
    const Variant* general = nullptr;
    size_t sections_searched = 0;
    bool has_bundled_general = false;
    bool has_lowered_general_ahead = false;
  };

  struct Entry {
    Entry(const Recording& recording, const LaunchOptions& options, ir::Kernel traced, bool is_interpreted);

    Identity identity;
    std::optional<ir::Kernel> interpreted;  // on `reference`: the kernel as it was before the prover had it
    bool must_check;                        // an item may go on after a failed check, so it cannot opt out
    proof::Prover prover;
    size_t weight = 0;  // the cache's mutex guards it

    std::mutex mutex;  // for what follows
    std::vector<ir::ScalarClass> scalars;
    std::deque<Form> forms;
    int built_specializations = 0;
    std::deque<Variant> variants;
  };

  /// One launch, while its variant is chosen.
  struct Task {
    Entry& entry;
    Recording& recording;
    const Shape& shape;
    bool has_log = false;
    bool compiled = false;
    bool provisional = false;
  };

  struct Built {
    const Variant* variant = nullptr;
    bool is_new = false;  // compiled or loaded
  };

  std::shared_ptr<Entry> find(const Recording& recording, const LaunchOptions& options);
  void reweigh(Entry& entry, size_t count);
  Form& form_with(Entry& entry, const ir::Guards& guards) const;
  Form& general_form(Entry& entry, const Form& form) const;
  Request request_for(Task& task, const Form& form) const;
  const Variant* pick(Task& task, Form& form, Specialize when, Plan& plan);
  static Specialization& specialization(Task& task, Form& form, const ir::Layout& layout);
  const Variant* special_variant(Task& task, Form& form, Specialization& special, Specialize when);
  const Variant* find_bundled(Task& task, const Form& form, const ir::Layout& layout);
  const Variant* general_variant(Task& task, Form& form, Plan& plan);
  void search_for_general(Task& task, Form& form);
  [[nodiscard]] ir::Kernel lower(const Task& task, const Form& form, const ir::Layout& layout,
                                 std::vector<ir::ScalarClass> scalars) const;
  Built build(Task& task, const Form& form, const ir::Layout& layout, std::vector<ir::ScalarClass> scalars,
              ProgramStore::Reach reach);

  DeviceState& device_;
  std::atomic<uint64_t> clock_ = 0;  // it moves whenever the cache grows
  std::mutex mutex_;                 // for what follows
  std::unordered_multimap<uint64_t, std::shared_ptr<Entry>> entries_;
  size_t weight_ = 0;
};

}  // namespace isokern::detail
