#include "mpi/halo.hpp"

#include <algorithm>
#include <exception>

namespace isokern::detail {
namespace {

/// Holds back the first error of steps that must all be tried, because other ranks wait for them.
class FirstError {
 public:
  /// Runs `step`, and returns whether it succeeded.
  template <class Step>
  bool attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (...) {
      if (!error_) error_ = std::current_exception();
      return false;
    }
  }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
};

/// The GPU of the first field that is on one.
std::optional<Device> find_gpu(const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    if (field.view != nullptr && device_of(*field.view).info().kind == DeviceKind::gpu) return device_of(*field.view);
  }
  return std::nullopt;
}

}  // namespace

Halo::Halo(Blocks blocks)
    : blocks_(std::move(blocks)),
      plan_(blocks_),
      padded_shape_(blocks_.box(&Blocks::Axis::padded).shape),
      description_(blocks_.description()) {}

void Halo::check(const Field& field, const Call& call) const {
  const View& view = view_of(field, call);
  if (shape_of(view) != padded_shape_) {
    call.fail<ShapeError>("expected an array of the padded shape {}, got {}; make it with padded_shape()",
                          to_string(padded_shape_), to_string(shape_of(view)));
  }
  if (!is_writable(view)) call.fail<Error>("the array is read-only; exchange a copy() of it instead");
}

Halo::Mailbox& Halo::mailbox_for(const Field& field, const std::vector<Mailbox*>& taken, const Call& call) {
  const Device device = device_of(*field.view);
  const auto known = std::ranges::find_if(mailboxes_, [&](const Mailbox& mailbox) {
    return mailbox.out.device() == device && mailbox.out.item_size() == field.item_size &&
           std::ranges::find(taken, &mailbox) == taken.end();
  });
  const bool may_be_shared = device.info().kind == DeviceKind::gpu && device != own_gpu_;
  if (known != mailboxes_.end() && known->may_be_shared == may_be_shared) return *known;

  Mailbox mailbox{Buffer::to_keep(plan_.sent.count, field.item_size, device, may_be_shared, call),
                  Buffer::to_keep(plan_.received.count, field.item_size, device, may_be_shared, call), may_be_shared};
  if (mailbox.out.is_staged()) mailbox.copies = Queue(device, Ordering::automatic, call.where);
  if (known != mailboxes_.end()) return *known = std::move(mailbox);
  return mailboxes_.emplace_back(std::move(mailbox));
}

void Halo::pack(const ViewPtr& array, Mailbox& mailbox, const Call& call) const {
  for (const auto& [to, from] : plan_.wraps) {
    copy_from_array(part_of(array, to, call.where), part_of(array, from, call.where), call.where);
  }
  if (plan_.sent.count == 0) return;
  for (const Traffic::Region& region : plan_.sent.regions) {
    copy_from_array(mailbox.out.part(region.first, region.box.shape, call), part_of(array, region.box, call.where),
                    call.where);
  }
  std::optional<UseQueue> use;
  if (mailbox.copies) {
    mailbox.gathered = Queue::current(mailbox.out.device(), call.where).record(call.where);
    use.emplace(*mailbox.copies);
  }
  mailbox.packed = mailbox.out.publish(call);
}

void Halo::unpack(const ViewPtr& array, Mailbox& mailbox, const Call& call) const {
  if (mailbox.copies) {
    // The wait is explicit, since the application's queue may have manual ordering.
    const Queue queue = Queue::current(mailbox.in.device(), call.where);
    const UseQueue use(*mailbox.copies);
    queue.wait(mailbox.in.accept(call), call.where);
  }
  for (const Traffic::Region& region : plan_.received.regions) {
    mailbox.unpacked = copy_from_array(part_of(array, region.box, call.where),
                                       mailbox.in.part(region.first, region.box.shape, call), call.where);
  }
}

void Halo::post(const std::vector<Mailbox*>& mailboxes, bool is_packed, std::span<const int> skipped,
                Messages& messages) const {
  const auto is_wanted = [&](const Message& message) { return std::ranges::count(skipped, message.peer) == 0; };
  for (const Mailbox* mailbox : mailboxes) {
    for (const Message& message : plan_.received.messages) {
      if (is_wanted(message)) messages.receive(mailbox->in.bytes(message.first, message.count), message.peer);
    }
    for (const Message& message : plan_.sent.messages) {
      if (!is_wanted(message)) continue;
      const Bytes bytes = mailbox->out.bytes(message.first, message.count);
      is_packed ? messages.send(bytes, message.peer) : messages.send_failure(bytes, message.peer);
    }
  }
}

void Halo::exchange(Ranks& ranks, const std::vector<Field>& fields, const std::function<void(const Box&)>& work,
                    const Call& call) {
  std::vector<Mailbox*> mailboxes;
  bool is_ready = true;
  const std::optional<Device> gpu = find_gpu(fields);
  const Ranks::Agreement agreement = ranks.agree_with(plan_.neighbours, gpu, call, [&] {
    for (const Field& field : fields) check(field, call);
    std::string types;
    for (const Field& field : fields) {
      types += (types.empty() ? "of " : ", ") + type_name(field);
      Mailbox& mailbox = *mailboxes.emplace_back(&mailbox_for(field, mailboxes, call));
      pack(field.view, mailbox, call);
      is_ready = is_ready && mailbox.packed.done(call.where);
    }
    return Arguments{types, description_};
  });
  const std::vector<int>& differing = agreement.answers.differing;
  if (gpu && !agreement.was_voted && differing.empty()) {
    has_shared_gpu_ = has_shared_gpu_ || agreement.answers.shares_gpu;
    own_gpu_ = has_shared_gpu_ ? std::nullopt : gpu;
  }

  FirstError error;
  Messages messages(ranks, call);
  const auto wait_for_packing = [&] {
    for (const Mailbox* mailbox : mailboxes) {
      mailbox->unpacked.wait(call.where);
      mailbox->gathered.wait(call.where);
      mailbox->packed.wait(call.where);
    }
  };
  const auto work_on = [&](const Box& box) {
    if (work && box.shape.size() > 0) ranks.apart([&] { work(box); });
  };
  // A device that is still packing is given the interior first, so that it has work while the host waits.
  if (is_ready) post(mailboxes, error.attempt(wait_for_packing), differing, messages);
  if (differing.empty()) error.attempt([&] { work_on(plan_.interior); });
  if (!is_ready) post(mailboxes, error.attempt(wait_for_packing), differing, messages);
  error.attempt([&] { messages.wait(); });
  if (!differing.empty()) ranks.fail_with_all(agreement, call);
  error.rethrow();

  for (size_t k = 0; k < fields.size(); ++k) unpack(fields[k].view, *mailboxes[k], call);
  for (const Box& box : plan_.boundary) work_on(box);
}

}  // namespace isokern::detail
