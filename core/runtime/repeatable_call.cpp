#include "core/runtime/repeatable_call.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/device/memory_pool.hpp"
#include "core/profile/profile.hpp"
#include "core/runtime/launcher.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {

/// How an array of a launch, or a result, comes from a root.
struct Derivation {
  size_t root = 0;
  int64_t shift = 0;  // the bytes from the root's first element to the array's
  /// The array's layout. If it is not set, the array has the root's elements, and the root can stand for it.
  std::optional<Geometry> layout = {};

  [[nodiscard]] ViewPtr view_of(const View& base) const {
    Geometry geometry = *layout;
    geometry.memory = base.memory;
    geometry.history = base.history;
    geometry.origin = base.origin;
    geometry.offset = base.offset + shift;
    return make_view(std::move(geometry));
  }
};

struct CallStep {
  /// Host numbers that come from CallInputs::numbers.
  struct Link {
    size_t numbers;
    size_t first_scalar;
  };

  PreparedLaunch launch;
  Recording recording;  // it has no nodes, and owns no array but the log
  Shape shape;
  std::vector<Derivation> arrays = {};  // all but the log
  std::vector<int64_t> shifts = {};     // as PreparedLaunch::repeat takes them
  std::vector<Link> links = {};
  std::vector<size_t> needed = {};   // the allocations that no earlier step uses
  std::vector<size_t> dropped = {};  // those that no later step uses, and that are no results
};

struct CallAllocation {
  DeviceState* device;
  Location origin;
  int item_size;
  Shape shape;
};

using Address = std::pair<const void*, int64_t>;  // a view's memory and offset

struct KnownCall {
  std::vector<uint64_t> signature;
  uint64_t version = 0;
  uint64_t calls = 0;
  /// Distrusted work may reach a root by another way than as an input. So each root is *tied* to the elements that it
  /// had in the recording, until the work has come out the same on others.
  std::vector<std::optional<Address>> ties;
  std::vector<CallAllocation> allocations;
  std::vector<CallStep> steps;
  std::vector<Derivation> results;
};

namespace {

struct KnownCalls {
  CallInputs inputs;
  std::vector<ViewPtr> allocated;  // during a replay
  RecentTable<KnownCall> table;
};

/// Gives the steps the call's host numbers, and returns whether their variants and proofs serve those.
bool take_numbers(KnownCall& known, const CallInputs& inputs) {
  bool is_admitted = true;
  for (CallStep& step : known.steps) {
    for (const auto [numbers, first] : step.links)
      std::ranges::copy(inputs.numbers[numbers].values, &step.recording.scalars[first]);
    is_admitted = is_admitted && step.launch.admits(step.recording.scalars) && !step.launch.device->capture_sink();
  }
  return is_admitted;
}

void replay(CallStep& step, CallInputs& inputs) {
  Recording& recording = step.recording;
  const Variant& variant = *step.launch.choice.variant;
  const profile::Span span(profile::Kind::kernel, variant.identity->name, recording.where);
  for (size_t k = 0; k < step.arrays.size(); ++k) {
    const Derivation& array = step.arrays[k];
    const View* view = inputs.roots[array.root];
    if (array.layout) view = inputs.owned.emplace_back(array.view_of(*view)).get();
    recording.arrays[k].view = ViewPtr(ViewPtr(), view);
  }
  if (variant.header.reports)
    recording.scalars[variant.header.reports->first_scalar] = step.launch.device->failures().log().next_number();
  at_line(recording.where, "launch", [&] { step.launch.repeat(recording, step.shape, step.shifts); });
}

RepeatableCall::Results replay(KnownCall& known, CallInputs& inputs, std::vector<ViewPtr>& allocated) {
  struct Release {
    std::vector<ViewPtr>& views;
    ~Release() { views.clear(); }
  };
  const Release release{allocated};
  const size_t first = inputs.roots.size();
  allocated.resize(known.allocations.size());
  inputs.roots.resize(first + allocated.size());
  for (CallStep& step : known.steps) {
    for (const size_t k : step.needed) {
      const auto& [device, origin, item_size, shape] = known.allocations[k];
      allocated[k] = allocate(shape, item_size, Device(*device), origin);
      inputs.roots[first + k] = allocated[k].get();
    }
    const size_t owned = inputs.owned.size();
    replay(step, inputs);
    inputs.owned.resize(owned);
    for (const size_t k : step.dropped) allocated[k] = nullptr;
  }
  RepeatableCall::Results results;
  results.reserve(known.results.size());
  for (const Derivation& result : known.results) {
    const ViewPtr& root = allocated[result.root - first];
    results.push_back(result.layout ? result.view_of(*root) : root);
  }
  return results;
}

/// Whether two recordings of a call, which have been given the same host numbers, do the same.
bool does_same(const KnownCall& one, const KnownCall& other) {
  return std::ranges::equal(one.steps, other.steps, [](const CallStep& a, const CallStep& b) {
    const Variant& variant = *a.launch.choice.variant;
    const size_t count = variant.header.reports ? variant.header.reports->first_scalar : a.recording.scalars.size();
    const auto is_same = [](const Derivation& x, const Derivation& y) {
      return x.root == y.root && x.shift == y.shift;
    };
    return variant.identity->nodes == b.launch.choice.variant->identity->nodes &&
           std::equal(a.recording.scalars.data(), a.recording.scalars.data() + count, b.recording.scalars.data()) &&
           std::ranges::equal(a.arrays, b.arrays, is_same);
  });
}

Address address_in(const View* root) { return {root->memory.get(), root->offset}; }

bool keeps_ties(const KnownCall& known, const CallInputs& inputs) {
  const auto holds = [](const std::optional<Address>& tie, const View* root) {
    return !tie || *tie == address_in(root);
  };
  return std::ranges::equal(known.ties, inputs.roots, holds);
}

bool is_audit_due(uint64_t calls) { return calls <= 8 || std::has_single_bit(calls) || calls % 1024 == 0; }

}  // namespace

/// While it lives, it records the allocations and launches of the calling thread.
class RepeatableCall::Recorder final : AllocationScope {
 public:
  explicit Recorder(const CallInputs& inputs) : inputs_(inputs) { recorder_ = this; }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override { recorder_ = nullptr; }

  void add(const PreparedLaunch& launch, const Recording& recording, const Shape& shape) {
    is_spoiled = is_spoiled || launch.device->is_interpreter() || launch.device->collector();
    if (is_spoiled) return;
    CallStep& step = call_.steps.emplace_back(CallStep{launch,
                                                       {.nodes = {},
                                                        .scalars = recording.scalars,
                                                        .arrays = recording.arrays,
                                                        .where = recording.where,
                                                        .sites = recording.sites,
                                                        .messages = recording.messages},
                                                       shape});
    step.shifts.resize(recording.arrays.size());
    for (size_t k = 0; k + (launch.choice.has_log ? 1 : 0) < recording.arrays.size(); ++k) {
      const ViewPtr view = std::move(step.recording.arrays[k].view);
      const Derivation& array = step.arrays.emplace_back(derive(*view, recording.arrays[k].written));
      if (!array.layout) step.shifts[k] = array.shift;
    }
    for (const auto [source, first] : recording.sources) {
      const auto known = std::ranges::find(inputs_.numbers, source, &CallInputs::Numbers::source);
      if (known != inputs_.numbers.end())
        step.links.push_back({static_cast<size_t>(known - inputs_.numbers.begin()), first});
    }
  }

  /// The recorded call, unless it cannot be replayed.
  std::optional<KnownCall> finish(const Results& results) {
    const size_t first = inputs_.roots.size();
    std::vector<size_t> last_uses(call_.allocations.size(), SIZE_MAX);
    for (size_t s = 0; s < call_.steps.size() && !is_spoiled; ++s) {
      for (const Derivation& array : call_.steps[s].arrays) {
        if (array.root < first) continue;
        if (std::exchange(last_uses[array.root - first], s) == SIZE_MAX)
          call_.steps[s].needed.push_back(array.root - first);
      }
    }
    std::vector<bool> is_result(last_uses.size());
    for (const ViewPtr& result : results) {
      Derivation& derived = call_.results.emplace_back(derive(*result, true));
      if (is_spoiled || derived.root < first || last_uses[derived.root - first] == SIZE_MAX) return std::nullopt;
      const bool is_plain = !derived.layout && !is_result[derived.root - first] && result->read_only == nullptr &&
                            result->strides == row_major_strides(result->shape);
      if (is_plain) call_.allocations[derived.root - first].shape = result->shape;
      if (!is_plain) derived.layout = detached(*result);
      is_result[derived.root - first] = true;
    }
    if (is_spoiled || call_.steps.empty() || Submission::count - submissions_ != call_.steps.size())
      return std::nullopt;
    for (size_t k = 0; k < last_uses.size(); ++k) {
      if (!is_result[k] && last_uses[k] != SIZE_MAX) call_.steps[last_uses[k]].dropped.push_back(k);
    }
    call_.signature.assign(inputs_.signature.words().begin(), inputs_.signature.words().end());
    return std::move(call_);
  }

  bool is_spoiled = false;

 private:
  ViewPtr provide(const Geometry& wanted) override {
    ViewPtr view = allocate_outside(wanted);
    const size_t root = inputs_.roots.size() + call_.allocations.size();
    allocated_.insert_or_assign(view->memory.get(), std::pair(root, View(detached(*view))));
    call_.allocations.push_back({wanted.device, wanted.origin, wanted.item_size, wanted.shape});
    return view;
  }

  static Geometry detached(const View& view) {
    Geometry geometry = view;
    geometry.memory = nullptr;
    geometry.history = nullptr;
    return geometry;
  }

  /// Whether `root` can stand for `view`, in the order between queues, in watches and in the routing of failures.
  static bool can_stand_for(const View& root, const View& view, bool is_written) {
    if (root.low != view.low || root.high != view.high || root.item_size != view.item_size ||
        root.is_scratch != view.is_scratch)
      return false;
    const bool is_same = root.shape == view.shape && root.strides == view.strides && root.unit == view.unit;
    const bool is_dense = count_distinct(view) * view.item_size == view.high - view.low;
    return is_same || (root.contiguous() && (is_written ? view.contiguous() : is_dense));
  }

  Derivation derive(const View& view, bool is_written) {
    is_spoiled = is_spoiled || view.shape.size() == 0 || view.gradient_tape != nullptr;
    const auto from = [&](size_t number, const View& root) {
      Derivation result{number, view.offset - root.offset};
      if (!can_stand_for(root, view, is_written)) result.layout = detached(view);
      return result;
    };
    if (const auto own = allocated_.find(view.memory.get()); own != allocated_.end())
      return from(own->second.first, own->second.second);
    std::optional<Derivation> best;
    for (size_t k = 0; k < inputs_.roots.size() && (!best || best->layout); ++k) {
      const View& root = *inputs_.roots[k];
      if (root.memory.get() == view.memory.get() && root.low <= view.low && view.high <= root.high)
        best = from(k, root);
    }
    is_spoiled = is_spoiled || !best;
    return best.value_or(Derivation{});
  }

  const CallInputs& inputs_;
  uint64_t submissions_ = Submission::count;
  KnownCall call_;
  /// For the handle of each allocation, its number among the roots and its layout. A later one replaces an earlier.
  std::unordered_map<const void*, std::pair<size_t, View>> allocated_;
};

RepeatableCall::RepeatableCall(const void* kind, Location where) : where_(where) {
  if (AllocationScope::is_open() || CommandGraph::recording != nullptr || Tape::active() != nullptr) return;
  inputs_ = &per_thread<KnownCalls>().inputs;
  inputs_->signature.clear();
  inputs_->roots.clear();
  inputs_->numbers.clear();
  inputs_->signature.add(kind);
  inputs_->signature.add(where.file);
  add_word(uint64_t{where.line} << 8 | static_cast<uint64_t>(current_math()));
}

RepeatableCall::~RepeatableCall() { give_up(); }

void RepeatableCall::give_up() {
  if (inputs_ != nullptr) std::exchange(inputs_, nullptr)->owned.clear();
}

void RepeatableCall::add(const LaunchOptions& options) {
  if (inputs_ == nullptr) return;
  inputs_->signature.add(options.name);
  add_word(static_cast<uint64_t>(options.math) << 16 | static_cast<uint64_t>(options.specialize) << 8 |
           (options.checked ? 1U : 0U));
}

void RepeatableCall::add(const ViewPtr& array, bool is_temporary) {
  if (inputs_ == nullptr) return;
  if (is_temporary) inputs_->owned.push_back(array);
  inputs_->roots.push_back(array.get());
  inputs_->signature.add(*array);
  if (array->gradient_tape != nullptr || !inputs_->signature.is_usable()) give_up();
}

void RepeatableCall::add_numbers(uint64_t source, std::span<const uint64_t> values) {
  if (inputs_ == nullptr || values.empty()) return;
  const auto known = std::ranges::find(inputs_->numbers, source, &CallInputs::Numbers::source);
  add_word(static_cast<uint64_t>(known - inputs_->numbers.begin()));
  if (known == inputs_->numbers.end()) inputs_->numbers.push_back({source, values});
}

RepeatableCall::Results RepeatableCall::run(Callback<Results()> work) {
  if (inputs_ == nullptr) return work();
  KnownCalls& all = per_thread<KnownCalls>();
  const uint64_t hash = inputs_->signature.hash();
  KnownCall* const known =
      all.table.find(hash, [&](const KnownCall& each) { return inputs_->signature.equals(each.signature); });
  const bool is_current = known != nullptr && known->version == version_;
  const uint64_t calls = is_current ? ++known->calls : 1;
  if (is_current && take_numbers(*known, *inputs_) &&
      (version_ == 0 || (!is_audit_due(calls) && keeps_ties(*known, *inputs_)))) {
    was_replayed_ = true;
    return replay(*known, *inputs_, all.allocated);
  }

  Recorder recorder(*inputs_);
  Results results = work();
  std::optional<KnownCall> recorded = recorder.finish(results);
  if (!recorded) return results;
  const bool is_confirmed = is_current && version_ != 0 && does_same(*known, *recorded);
  if (is_current && version_ != 0 && !is_confirmed && keeps_ties(*known, *inputs_)) {
    known->signature.clear();
    fail<KernelError>(where_,
                      "this kernel comes out differently than at an earlier call with the same arguments, so it reads "
                      "something else, such as memory behind a global pointer; pass that as an argument, or use "
                      "ik::launch");
  }
  for (size_t k = 0; version_ != 0 && k < inputs_->roots.size(); ++k) {
    const Address place = address_in(inputs_->roots[k]);
    recorded->ties.push_back(is_confirmed && known->ties[k] != place ? std::nullopt : std::optional(place));
  }
  recorded->version = version_;
  recorded->calls = calls;
  (known != nullptr ? *known : all.table.add(hash)) = *std::move(recorded);
  return results;
}

void RepeatableCall::record_launch(const PreparedLaunch& launch, const Recording& recording, const Shape& shape) {
  recorder_->add(launch, recording, shape);
}

void RepeatableCall::spoil() {
  if (recorder_ != nullptr) recorder_->is_spoiled = true;
}

}  // namespace isokern::detail
