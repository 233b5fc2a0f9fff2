// The collective operations of mpi::Communicator.
#include <isokern/mpi/communicator.hpp>

#include "mpi/blocks.hpp"
#include "mpi/messages.hpp"

namespace isokern::mpi {

using detail::Arguments;
using detail::Buffer;
using detail::Call;
using detail::ViewPtr;

Communicator::Communicator(MPI_Comm ranks, Location where)
    : ranks_(std::make_shared<detail::Ranks>(ranks, Call{"Communicator", where})) {}

int Communicator::rank() const { return ranks_->rank(); }
int Communicator::size() const { return ranks_->size(); }
int Communicator::local_rank() const { return ranks_->seat().local_rank; }
Device Communicator::device(Location where) const { return detail::device_of(ranks_->seat(), where); }

void Communicator::barrier(Location where) const {
  ranks_->agree({"barrier", where}, [] { return Arguments{}; });
}

// Each rank reduces one range of the elements, and sends its result to all ranks. So memory does not grow with the
// number of ranks, and all get the same bits even from devices that are not exact.
ViewPtr Communicator::reduce_field(const detail::Field& field, const char* combiner, const Fold& fold,
                                   Location where) const {
  const Call call{"all_reduce", where};
  std::optional<Buffer> own;
  std::optional<Buffer> rows;
  const auto run_of = [&](int peer) { return detail::cut(detail::shape_of(*field.view).size(), size(), peer); };
  ranks_->agree(call, [&] {
    const Shape& shape = detail::shape_of(detail::view_of(field, call));
    own = Buffer::to_send(field.view, field.item_size, call);
    rows = Buffer::to_receive({size(), run_of(rank()).extent}, *own, call);
    return Arguments{"of " + detail::type_name(field) + " with " + combiner, "shape " + to_string(shape)};
  });
  const int64_t length = run_of(rank()).extent;
  detail::Messages parts(*ranks_, call);
  for (int peer = 0; peer < size(); ++peer) {
    parts.receive(*rows, {peer, peer * length, length});
    parts.send(*own, {peer, run_of(peer).first, run_of(peer).extent});
  }
  parts.wait();

  std::optional<Buffer> folded;
  ranks_->agree(call, [&] {
    rows->accept(call);
    const ViewPtr result = detail::allocate(length, field.item_size, own->device(), where);
    fold(rows->elements(), result);
    folded = Buffer::to_send(result, field.item_size, call);
    return Arguments{};
  });
  detail::Messages results(*ranks_, call);
  for (int peer = 0; peer < size(); ++peer) {
    results.receive(*own, {peer, run_of(peer).first, run_of(peer).extent});
    results.send(*folded, {peer, 0, length});
  }
  results.wait();
  own->accept(call);
  return own->elements();
}

ViewPtr Communicator::gather_field(const detail::Field& field, std::optional<int> root, Location where) const {
  const Call call{root ? "gather" : "all_gather", where};
  std::optional<Buffer> own;
  std::optional<Buffer> stacked;
  ranks_->agree(call, [&] {
    const Shape& shape = detail::shape_of(detail::view_of(field, call));
    if (root) ranks_->require_root(*root, call);
    own = Buffer::to_send(field.view, field.item_size, call);
    std::vector<int64_t> extents{size()};
    for (const int64_t extent : shape) extents.push_back(extent);
    if (root.value_or(rank()) == rank()) stacked = Buffer::to_receive(Shape(extents, where), *own, call);
    return Arguments{"of " + detail::type_name(field) + (root ? fmt::format(" to rank {}", *root) : ""),
                     "shape " + to_string(shape)};
  });
  const int64_t count = detail::shape_of(*field.view).size();
  detail::Messages messages(*ranks_, call);
  for (int peer = 0; peer < size(); ++peer) {
    if (stacked) messages.receive(*stacked, {peer, peer * count, count});
    if (root.value_or(peer) == peer) messages.send(*own, {peer, 0, count});
  }
  messages.wait();
  if (!stacked) return nullptr;
  stacked->accept(call);
  return stacked->elements();
}

}  // namespace isokern::mpi
