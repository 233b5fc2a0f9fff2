// The collective operations of mpi::Communicator.
#include <isokern/mpi/communicator.hpp>

#include "mpi/blocks.hpp"
#include "mpi/buffer.hpp"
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

// Each rank collects one range of all ranks' elements and reduces it, and the results are spread to all. So the order
// is that of the ranks, memory does not grow with their number, and all get the same bits even from devices that are
// not exact. The parts are repacked in each round, which is done on the host.
ViewPtr Communicator::reduce_field(const detail::Field& field, const char* combiner, const Fold& fold,
                                   Location where) const {
  const Call call{"all_reduce", where};
  std::vector<std::byte> whole;
  ranks_->agree(call, [&] {
    const detail::View& view = detail::view_of(field, call);
    whole.resize(detail::download_size(view, where) * static_cast<size_t>(field.item_size));
    detail::download(field.view, whole.data(), where);
    return Arguments{"of " + detail::type_name(field) + " with " + combiner,
                     "shape " + to_string(detail::shape_of(view))};
  });
  const Shape& shape = detail::shape_of(*field.view);
  const Device device = detail::device_of(*field.view);
  const auto start_of = [&](int peer) {
    return static_cast<size_t>(detail::cut(shape.size(), size(), peer).first * field.item_size);
  };
  const std::vector<std::byte> rows = detail::collect_parts(*ranks_, whole, start_of, call);

  ViewPtr result;
  ranks_->agree(call, [&] {
    const int64_t length = detail::cut(shape.size(), size(), rank()).extent;
    const ViewPtr folded = detail::allocate(length, field.item_size, device, where);
    fold(detail::upload(rows.data(), static_cast<size_t>(size() * length), {size(), length}, field.item_size, device,
                        where),
         folded);
    detail::download(folded, whole.data() + start_of(rank()), where);
    result = detail::allocate(shape, field.item_size, device, where);
    return Arguments{};
  });
  detail::spread_parts(*ranks_, whole, start_of, call);
  detail::copy_from_host(result, whole.data(), static_cast<size_t>(shape.size()), where);
  return result;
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
  for (int peer = 0; stacked && peer < size(); ++peer) {
    if (root || peer == rank()) messages.receive(stacked->bytes(peer * count, count), peer);
  }
  messages.send(own->bytes(), root.value_or(rank()));
  messages.wait();
  if (!stacked) return nullptr;
  const auto start_of = [&](int peer) { return static_cast<size_t>(peer * count * field.item_size); };
  if (!root) detail::spread_parts(*ranks_, stacked->bytes(), start_of, call);
  stacked->accept(call);
  return stacked->elements();
}

}  // namespace isokern::mpi
