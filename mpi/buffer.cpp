#include "mpi/buffer.hpp"

#include "core/support/environment.hpp"
#include "mpi/calls.hpp"
#include "mpi/direct.hpp"

namespace isokern::detail {
namespace {

// Processes that share a GPU take turns on it, and MPI's copy within the GPU waits for such a turn. Copies to and from
// the host have engines of their own, which do not.
bool is_direct(const Device& device, bool may_be_shared, const Call& call) {
  const std::string& backend = device.info().backend;
  const bool is_wanted = at_line(call.where, call.operation, [&] {
    return is_switched_on("ISOKERN_MPI_DIRECT", !may_be_shared && mpi_takes_memory_of(backend));
  });
  return is_wanted && backend != "opencl";  // OpenCL buffers have no addresses
}

}  // namespace

Buffer::Buffer(const Shape& shape, int item_size, const Device& device, bool pinned, bool may_be_shared,
               const Call& call)
    : elements_(allocate(shape, item_size, device, call.where)), item_size_(item_size) {
  if (is_direct(device, may_be_shared, call)) {
    start_ = static_cast<std::byte*>(address_of(*elements_, call.where));
    lend_to_mpi(device);  // this early, since a peer's first message can arrive during the vote
    return;
  }
  staging_ = pinned ? allocate_pinned(shape, item_size, device, call.where)
                    : std::shared_ptr<void>(new std::byte[static_cast<size_t>(shape.size() * item_size)],
                                            std::default_delete<std::byte[]>());
  start_ = static_cast<std::byte*>(staging_.get());
}

Buffer Buffer::to_send(const ViewPtr& values, int item_size, const Call& call) {
  Buffer buffer(shape_of(*values), item_size, device_of(*values), false, false, call);
  copy_from_array(buffer.elements_, values, call.where);
  buffer.publish(call).wait(call.where);
  return buffer;
}

Buffer Buffer::to_receive(const Shape& shape, const Buffer& model, const Call& call) {
  Buffer buffer(shape, model.item_size_, model.device(), false, false, call);
  // The pool hands out memory that earlier work on this queue may still use.
  Queue::current(model.device(), call.where).synchronize(call.where);
  return buffer;
}

Buffer Buffer::to_keep(int64_t count, int item_size, const Device& device, bool may_be_shared, const Call& call) {
  return {count, item_size, device, true, may_be_shared, call};
}

std::span<std::byte> Buffer::bytes(int64_t first, int64_t count) const {
  if (!is_staged()) lend_to_mpi(device());
  return {start_ + first * item_size_, static_cast<size_t>(count * item_size_)};
}

ViewPtr Buffer::part(int64_t first, const Shape& shape, const Call& call) const {
  return reshape(slice(*elements_, 0, first, first + shape.size(), 1, call.where), shape, call.where);
}

Event Buffer::publish(const Call& call) const {
  if (!is_staged()) return hand_out(*elements_, call.where);
  return copy_to_host(elements_, start_, static_cast<size_t>(shape_of(*elements_).size()), call.where);
}

Event Buffer::accept(const Call& call) const {
  if (!is_staged()) return {};
  return copy_from_host(elements_, start_, static_cast<size_t>(shape_of(*elements_).size()), call.where);
}

}  // namespace isokern::detail
