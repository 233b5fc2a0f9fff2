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
  if (known != mailboxes_.end()) return *known;

  Mailbox mailbox{Buffer::to_keep(plan_.sent.count, field.item_size, device, call),
                  Buffer::to_keep(plan_.received.count, field.item_size, device, call)};
  if (mailbox.out.is_staged()) mailbox.copies = Queue(device, Ordering::automatic, call.where);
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

void Halo::post(const std::vector<Mailbox*>& mailboxes, bool is_packed, Messages& messages) const {
  for (const Mailbox* mailbox : mailboxes) {
    for (const Message& message : plan_.received.messages) messages.receive(mailbox->in, message);
    for (const Message& message : plan_.sent.messages) {
      is_packed ? messages.send(mailbox->out, message) : messages.send_failure(mailbox->out, message);
    }
  }
}

void Halo::exchange(Ranks& ranks, const std::vector<Field>& fields, const std::function<void(const Box&)>& work,
                    const Call& call) {
  std::vector<Mailbox*> mailboxes;
  bool is_ready = true;
  ranks.agree(call, [&] {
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
  if (is_ready) post(mailboxes, error.attempt(wait_for_packing), messages);
  error.attempt([&] { work_on(plan_.interior); });
  if (!is_ready) post(mailboxes, error.attempt(wait_for_packing), messages);
  error.attempt([&] { messages.wait(); });
  error.rethrow();

  for (size_t k = 0; k < fields.size(); ++k) unpack(fields[k].view, *mailboxes[k], call);
  for (const Box& box : plan_.boundary) work_on(box);
}

}  // namespace isokern::detail
