#include <algorithm>
#include <isokern/detail/foreign_call.hpp>
#include <map>
#include <mutex>

#include "core/device/timeline.hpp"
#include "core/ir/types.hpp"
#include "core/runtime/queues/failure_router.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/integers.hpp"
#include "kernels/io/dlpack.hpp"

namespace isokern::detail {

/// A queue on a library's stream.
struct Follower {
  std::shared_ptr<const void> stream_keeper;
  Queue queue;
  QueueSlot& slot;
};

/// Owns an argument's tensor.
struct Loan {
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    try {
      if (outlives_call_on != nullptr) outlives_call_on->timeline().synchronize();
    } catch (const Error&) {
      // A failed device runs nothing any more, and its next use reports the failure.
    }
    drop_tensor(versioned);
    drop_tensor(unversioned);
  }

  DLManagedTensorVersioned* versioned = nullptr;
  DLManagedTensor* unversioned = nullptr;
  /// Set if the function has kept the array, and so may use it on a queue that the library knows nothing of.
  DeviceState* outlives_call_on = nullptr;
};

namespace {

constexpr uintptr_t per_thread_stream = 2;  // in CUDA and in HIP

void refuse_capture(Stream& stream, Location where) {
  if (!at_line(where, "the caller's stream", [&] { return stream.is_captured(); })) return;
  fail<DeviceError>(where,
                    "the caller's stream is being captured in a graph, whose replays would use memory that isokern has "
                    "freed; make this call outside the capture");
}

/// What calls remember, since finding a device and adopting a stream each cost more than a call may.
class Acquaintances {
 public:
  static Acquaintances& get() {
    static auto* const all = new Acquaintances;  // a library may delete a result during exit
    return *all;
  }

  /// Host memory goes to `cpu` unless ISOKERN_DEVICE says `reference`, so that such a call opens no GPU's driver.
  Device device_at(DLDevice location, Location where) {
    const std::scoped_lock lock(mutex_);
    const std::pair<int, int> key{location.device_type, location.device_id};
    if (const auto known = devices_.find(key); known != devices_.end()) return known->second;
    const std::string home = home_of(location, where);
    const bool checks = home == "cpu" && normalize_device_id(environment("ISOKERN_DEVICE")) == "reference";
    return devices_.emplace(key, device(checks ? "reference" : home, where)).first->second;
  }

  std::shared_ptr<const Follower> follower_of(const Device& device, void* stream,
                                              Callback<std::shared_ptr<const void>()> keep, Location where) {
    const std::pair key{&device.state(), stream};
    std::unique_lock lock(mutex_);
    if (const auto known = followers_.find(key); known != followers_.end()) return known->second;
    lock.unlock();  // the library's code runs in `keep`, and where a keeper is dropped

    // Adopting a stream asks about events, which would break a capture.
    refuse_capture(*at_line(where, "adopt", [&] { return device.state().backend().adopt_stream(stream); }), where);
    const Queue queue = Queue::adopt(device, stream, Ordering::automatic, where);
    const UseQueue use(queue);
    auto follower = std::make_shared<const Follower>(Follower{keep(), queue, device.state().timeline().current()});
    if (reinterpret_cast<uintptr_t>(stream) == per_thread_stream) return follower;
    device.state().timeline().note_kept(follower->slot);
    decltype(followers_) forgotten;
    lock.lock();
    if (followers_.size() == max_followers) forgotten.swap(followers_);
    followers_.emplace(key, follower);
    lock.unlock();
    return follower;
  }

 private:
  static constexpr size_t max_followers = 256;

  std::mutex mutex_;
  std::map<std::pair<int, int>, Device> devices_;
  std::map<std::pair<DeviceState*, void*>, std::shared_ptr<const Follower>> followers_;
};

/// Keeps the pool from giving a result's memory to another queue while the library's stream may still use it.
struct Tenancy {
  Tenancy(std::shared_ptr<const Follower> on, ViewPtr view) : follower(std::move(on)), use{std::move(view)} {}
  Tenancy(const Tenancy&) = delete;
  Tenancy& operator=(const Tenancy&) = delete;
  ~Tenancy() {
    if (use.view->device->is_open()) use.view->device->timeline().commit(follower->slot, {&use, 1});
  }

  std::shared_ptr<const Follower> follower;
  ArrayUse use;
};

/// The addresses [first, second) that a tensor's elements lie in.
std::pair<Int128, Int128> span_of(const DLTensor& tensor) {
  const Int128 item = tensor.dtype.bits / 8;
  Int128 low = Int128{reinterpret_cast<uintptr_t>(tensor.data)} + tensor.byte_offset;
  Int128 high = low + item;
  Int128 dense = 1;
  for (int axis = tensor.ndim; tensor.shape != nullptr && axis-- > 0; dense *= tensor.shape[axis]) {
    const Int128 reach = (tensor.shape[axis] - 1) * (tensor.strides != nullptr ? tensor.strides[axis] : dense) * item;
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

bool overlap(const DLTensor& one, const DLTensor& other) {
  const auto [low, high] = span_of(one);
  const auto [other_low, other_high] = span_of(other);
  return other_low < high && low < other_high;
}

bool suits(const View& view, Layouts layouts) {
  if (view.unit != view.item_size) return false;
  if (layouts == Layouts::any) return true;
  const bool is_forward = std::ranges::all_of(view.strides, [](int64_t stride) { return stride >= 0; });
  return view.read_only == nullptr && is_forward && (layouts == Layouts::forward || view.contiguous());
}

}  // namespace

TensorPlace ForeignResult::place() const {
  const DLDevice location = location_of(device_of(*view), where);
  return {location.device_type, location.device_id};
}

DLManagedTensorVersioned* ForeignResult::to_versioned() const {
  return export_view<DLManagedTensorVersioned>(view, type, keeper, where);
}

DLManagedTensor* ForeignResult::to_unversioned() const {
  return export_view<DLManagedTensor>(view, type, keeper, where);
}

void* ForeignResult::to_object(const DLPackExchangeAPI& exchange) const {
  void* object = nullptr;
  return exchange.managed_tensor_to_py_object_no_sync(to_versioned(), &object) == 0 ? object : nullptr;
}

void ForeignResult::drop(DLManagedTensorVersioned* tensor) { drop_tensor(tensor); }

void ForeignResult::drop(DLManagedTensor* tensor) { drop_tensor(tensor); }

struct ForeignCall::State {
  struct Argument {
    std::shared_ptr<Loan> loan;
    const DLTensor& tensor;
    bool writable;
    Device device;
    bool is_on_device = false;  // see ForeignMemory
    ViewPtr view = {};
  };

  void add(std::shared_ptr<Loan> loan, const DLTensor& tensor, bool writable) {
    arguments.push_back({std::move(loan), tensor, writable, Acquaintances::get().device_at(tensor.device, where)});
  }

  /// The GPU of a place, which must be that of all other arguments on one.
  Device gpu_at(TensorPlace place) {
    const Device device = Acquaintances::get().device_at({static_cast<DLDeviceType>(place.kind), place.number}, where);
    if (gpu && *gpu != device)
      fail<DeviceError>(where, "the arguments are on both {} and {}; move them to one GPU", gpu->id(), device.id());
    gpu = device;
    return device;
  }

  /// Hands the work on the arguments and results to the libraries' streams, or else waits for it.
  void finish(const Queue& queue) {
    std::vector<ArrayUse> uses;
    uses.reserve(arguments.size() + results.size());
    for (Argument& argument : arguments) {
      if (argument.view == nullptr) continue;
      uses.push_back({std::move(argument.view), Type::none, true});
      // The two owners that are certain are `argument` and this view.
      if (uses.back().view.use_count() == 1 && argument.loan.use_count() <= 2) continue;
      argument.loan->outlives_call_on = &argument.device.state();
      data_of(*uses.back().view, where);
    }
    for (ViewPtr& result : results) uses.push_back({std::move(result), Type::none, true});

    DeviceState& device = queue.device().state();
    const auto elsewhere =
        std::ranges::partition(uses, [&](const ArrayUse& use) { return use.view->device == &device; });
    for (const ArrayUse& use : elsewhere) device_of(*use.view).synchronize(where);
    device.timeline().order(device.timeline().current(), {uses.begin(), elsewhere.begin()}, true);
    // The library would read what a failed kernel has left, and nobody would tell it.
    const bool may_have_failed = !device.failures().is_idle();
    if (must_wait || may_have_failed) queue.synchronize(where);
    for (const ArrayUse& use : uses) {
      if (may_have_failed || use.view->device != &device) hand_out(*use.view, where).wait(where);
    }
    for (const auto& follower : followers) {
      if (follower != followers.front()) follower->queue.wait(queue.record(where), where);
    }
  }

  Location where;
  std::vector<Argument> arguments = {};
  std::vector<ViewPtr> results = {};
  std::optional<Device> gpu = {};
  std::vector<std::shared_ptr<const Follower>> followers = {};
  bool must_wait = false;
};

ForeignCall::ForeignCall(Location where) : state_(std::make_unique<State>(State{where})) {}
ForeignCall::~ForeignCall() = default;

void ForeignCall::follow(TensorPlace place, void* stream, Callback<std::shared_ptr<const void>()> keep) {
  State& call = *state_;
  const auto follower = Acquaintances::get().follower_of(call.gpu_at(place), stream, keep, call.where);
  if (std::ranges::find(call.followers, follower) != call.followers.end()) return;
  refuse_capture(*follower->slot.stream, call.where);
  call.must_wait = call.must_wait || !follower->slot.is_kept;
  call.followers.push_back(follower);
}

void* ForeignCall::offer_stream(TensorPlace place) {
  void* const stream = Queue::current(state_->gpu_at(place), state_->where).native();
  follow(place, stream,
         [queue = Queue::current(*state_->gpu, state_->where)] { return std::make_shared<Queue>(queue); });
  state_->must_wait = true;
  return stream;
}

void ForeignCall::add(DLManagedTensorVersioned* tensor, bool may_write) {
  auto loan = std::make_shared<Loan>();
  loan->versioned = tensor;
  require_version(*tensor, state_->where);
  // A write to a copy that the library has made for this call would be lost.
  constexpr uint64_t unwritable = DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
  state_->add(std::move(loan), tensor->dl_tensor, may_write && (tensor->flags & unwritable) == 0);
}

void ForeignCall::add(DLManagedTensor* tensor, bool may_write) {
  auto loan = std::make_shared<Loan>();
  loan->unversioned = tensor;
  state_->add(std::move(loan), tensor->dl_tensor, may_write);
}

bool ForeignCall::understands(const DLPackExchangeAPI& exchange) {
  return exchange.header.version.major == DLPACK_MAJOR_VERSION;
}

bool ForeignCall::add(const DLPackExchangeAPI& exchange, void* object) {
  DLManagedTensorVersioned* tensor = nullptr;
  if (exchange.managed_tensor_from_py_object_no_sync(object, &tensor) != 0) return false;
  add(tensor, true);
  const DLDevice location = tensor->dl_tensor.device;
  const TensorPlace place{location.device_type, location.device_id};
  if (!place.is_gpu()) return true;
  // PyTorch holds every view within its storage. On ROCm, the kind of memory also decides which atomics work.
  state_->arguments.back().is_on_device = location.device_type == kDLCUDA;
  void* stream = nullptr;
  if (exchange.current_work_stream(location.device_type, location.device_id, &stream) != 0) return false;
  follow(place, stream, [] { return std::shared_ptr<const void>(); });
  return true;
}

bool ForeignCall::has_type(size_t argument, Type type) const {
  return is_same_type(state_->arguments[argument].tensor.dtype, type);
}

std::string ForeignCall::type_name(size_t argument) const {
  return describe_data_type(state_->arguments[argument].tensor.dtype);
}

std::string ForeignCall::type_name(Type type) { return std::string(ir::cpp_name(type)); }

const Device& ForeignCall::device_of_argument(size_t argument) const { return state_->arguments[argument].device; }

void ForeignCall::run(Callback<void()> work) {
  State& call = *state_;
  const Queue queue =
      !call.followers.empty()
          ? call.followers.front()->queue
          : Queue::current(call.arguments.empty() ? device(call.where) : call.arguments[0].device, call.where);
  call.must_wait = call.must_wait || call.followers.empty();
  for (const auto& follower : call.followers) {
    if (follower != call.followers.front()) queue.wait(follower->queue.record(call.where), call.where);
  }
  const UseQueue use(queue);
  try {
    work();
  } catch (...) {
    try {
      call.finish(queue);
    } catch (const Error&) {
      // The function's own exception is the one to report.
    }
    throw;
  }
  call.finish(queue);
}

ViewPtr ForeignCall::view(size_t argument, Type type) {
  State::Argument& own = state_->arguments[argument];
  auto [memory, shape] = memory_of(own.tensor, own.writable, type, state_->where);
  memory.is_ordered = true;
  memory.is_on_device = own.is_on_device;
  // Arguments that overlap are plain wrapped memory, so that a write through one is seen by an Expr of the other.
  memory.is_lent = std::ranges::none_of(state_->arguments, [&](const State::Argument& other) {
    return &other != &own && overlap(own.tensor, other.tensor);
  });
  memory.owner = own.loan;
  return own.view = wrap(std::move(memory), shape, ir::bytes(type), own.device, state_->where);
}

ForeignResult ForeignCall::add_result(ViewPtr view, Type type, Layouts layouts) {
  State& call = *state_;
  location_of(device_of(*view), call.where);
  if (!suits(*view, layouts)) view = duplicate(view, call.where);
  data_of(*view, call.where);
  call.results.push_back(view);
  const bool follows =
      !call.followers.empty() && call.followers.front()->slot.is_kept && view->device == &call.gpu->state();
  return {view, type, call.where, follows ? std::make_shared<Tenancy>(call.followers.front(), view) : nullptr};
}

}  // namespace isokern::detail
