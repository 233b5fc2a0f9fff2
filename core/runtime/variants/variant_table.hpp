// A device's kernels in memory. A kernel has a form for each set of bounds checks that its launches need, and a form
// has one general variant and a specialised one for each layout. variant_policy.hpp decides which of those runs.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/compiler/pipeline.hpp"
#include "core/device/device_state.hpp"
#include "core/proof/prover.hpp"
#include "core/runtime/store/compile_service.hpp"
#include "core/runtime/variants/float_constants.hpp"

namespace isokern::detail {

/// What tells one kernel from another.
struct KernelIdentity {
  /// How often one item, or one group, may access an array. An access in a loop counts as infinitely many.
  struct Accesses {
    double loads = 0;
    double stores = 0;
  };

  std::vector<Node> nodes;
  std::string name;
  Math math = Math::exact;
  std::vector<Accesses> accesses = {};          // for each of its arrays
  mutable std::atomic<uint64_t> last_used = 0;  // by the clock of its table
  mutable std::atomic<int64_t> launches = 0;    // threads that count at the same time may lose some

  [[nodiscard]] bool matches(const Recording& recording, const LaunchOptions& options) const {
    return name == options.name && math == options.math && has_same_nodes(nodes, recording.nodes);
  }
};

/// Compiled code, and how to call it.
struct Variant {
  const KernelIdentity* identity;
  std::vector<ir::ScalarClass> scalars;  // the host numbers that it serves
  ir::KernelHeader header;
  std::shared_ptr<FutureProgram> program;
};

/// The variant for one layout, and what the policy remembers about it.
struct Specialization {
  Specialization(ir::LayoutKey key, std::vector<ir::ScalarClass> classes)
      : layout(std::move(key)), scalars(std::move(classes)) {}

  const ir::LayoutKey layout;
  const std::vector<ir::ScalarClass> scalars;

  const Variant* variant = nullptr;
  const Variant* any_size = nullptr;  // from a bundle: slower than `variant`, but faster than the general one
  size_t sections_searched = 0;       // of the loaded bundles
  int64_t work = 0;                   // what other variants have done in its place, toward a compilation
  int64_t items_meanwhile = 0;        // what they have been given since that compilation started
  bool is_in_background = false;
  bool is_out_of_reach = false;  // it cannot or may not be compiled

  const Variant* with_floats = nullptr;  // the same, with floats compiled in: see float_constants.hpp
  int64_t first_launch = -1;  // KernelIdentity::launches when its launches began to count toward `with_floats`
  bool has_floats_out_of_reach = false;
};

/// A kernel that has been expanded with one set of bounds checks.
struct KernelForm {
  KernelForm(ir::Guards checks, ir::Compiled code, ir::AccessPatterns accesses)
      : guards(std::move(checks)), expanded(std::move(code)), patterns(std::move(accesses)) {}

  const ir::Guards guards;
  const ir::Compiled expanded;
  const ir::AccessPatterns patterns;

  std::vector<std::shared_ptr<Specialization>> specializations = {};  // for the kernel's present scalar classes
  const Variant* general = nullptr;
  size_t sections_searched = 0;
  bool has_bundled_general = false;
};

/// One kernel. `mutex` guards its forms, their specialisations and its variants, and is never held while a pass or a
/// compiler runs.
class KernelEntry {
 public:
  using Lock = std::unique_lock<std::mutex>;

  KernelEntry(const DeviceState& device, const Recording& recording, const LaunchOptions& options,
              ir::Compiled prepared);

  /// The launch's proof. It needs no lock. Throws KernelError for what the launch's numbers prove wrong.
  std::shared_ptr<const proof::Proof> prove(const Shape& shape, const Recording& recording,
                                            const LaunchOptions& options);
  /// Whether launches with these options have their bounds checked.
  [[nodiscard]] bool checks(const LaunchOptions& options) const { return options.checked || must_check_; }
  /// The guards of the general form that serves a launch with or without guards: one for every subscript, or none.
  [[nodiscard]] ir::Guards general_guards(bool has_guards) const {
    return has_guards ? prover_.check_everything() : ir::Guards();
  }

  /// Null if the kernel has not been expanded with these guards.
  KernelForm* find_form(const ir::Guards& guards);
  /// Expands the kernel if need be, with `lock` released. Throws DeviceError if the device lacks what it needs.
  KernelForm& form(const ir::Guards& guards, Lock& lock);

  /// The form's specialisation for a launch. If the launch's host numbers are outside the kernel's scalar classes,
  /// those are widened, and all earlier specialisations are dropped.
  const std::shared_ptr<Specialization>& specialization(KernelForm& form, const ir::LayoutKey& layout,
                                                        const Recording& recording);

  /// What the backend compiles for a variant. It needs no lock. There is a class for each of the launch's host numbers.
  [[nodiscard]] ir::Kernel lower(const KernelForm& form, const ir::LayoutKey& layout,
                                 std::vector<ir::ScalarClass> scalars) const;

  /// The variant lives as long as the entry.
  const Variant& add(Variant variant) { return variants_.emplace_back(std::move(variant)); }
  /// The entry's forms or its variants, whichever are more.
  [[nodiscard]] size_t count() const { return std::max(forms_.size(), variants_.size()); }

  KernelIdentity identity;
  std::mutex mutex;
  int built_specializations = 0;
  FloatConstants floats;

 private:
  friend class VariantTable;

  const DeviceState& device_;
  std::string history_;                    // of the passes that prepared it
  std::optional<ir::Kernel> interpreted_;  // on `reference`: the kernel as it was before the prover had it
  bool must_check_;                        // an item may go on after a failed check, so no launch can opt out
  proof::Prover prover_;
  std::vector<ir::ScalarClass> scalars_;
  std::deque<KernelForm> forms_;
  std::deque<Variant> variants_;
  size_t weight_ = 0;  // the table's mutex guards it; 0 once the entry is evicted
};

/// Holds up to ISOKERN_MAX_KERNELS variants, and past that evicts the least recently used kernels.
class VariantTable {
 public:
  explicit VariantTable(DeviceState& device) : device_(device) {}

  /// The recording's entry, which is added if it is new. Throws KernelError for a kernel that is not valid.
  std::shared_ptr<KernelEntry> find(const Recording& recording, const LaunchOptions& options);

  void note_use(const KernelIdentity& identity) const {
    identity.last_used.store(clock_.load(std::memory_order_relaxed), std::memory_order_relaxed);
    identity.launches.store(identity.launches.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  /// Notes a use of the entry, whose count() is now `count`. Returns whether kernels were evicted.
  bool reweigh(KernelEntry& entry, size_t count);

 private:
  DeviceState& device_;
  std::atomic<uint64_t> clock_ = 0;  // it moves whenever the table grows
  std::mutex mutex_;                 // for what follows
  std::unordered_multimap<uint64_t, std::shared_ptr<KernelEntry>> entries_;
  size_t weight_ = 0;
};

}  // namespace isokern::detail
