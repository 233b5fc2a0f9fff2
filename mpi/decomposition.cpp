// The members of mpi::Decomposition. Blocks has the geometry, and Halo does the exchange.
#include <isokern/mpi/decomposition.hpp>

#include "mpi/halo.hpp"

namespace isokern::mpi {

using detail::Buffer;
using detail::Call;
using Axis = detail::Blocks::Axis;

Decomposition::Decomposition(const Communicator& communicator, const Shape& shape, const DecompositionOptions& options,
                             Location where)
    : ranks_(communicator.ranks_) {
  const Call call{"Decomposition", where};
  ranks_->agree(call, [&] {
    halo_ = std::make_shared<detail::Halo>(detail::Blocks(shape, options, ranks_->rank(), ranks_->size(), call));
    return detail::Arguments{.shapes = halo_->description()};
  });
}

Shape Decomposition::shape() const { return halo_->blocks().shape(&Axis::extent); }
Shape Decomposition::grid() const { return halo_->blocks().shape(&Axis::parts); }
Shape Decomposition::halo() const { return halo_->blocks().shape(&Axis::halo); }
Shape Decomposition::padded_shape() const { return halo_->padded_shape(); }
Box Decomposition::block() const { return halo_->blocks().box(&Axis::block); }
Box Decomposition::owned() const { return halo_->blocks().box(&Axis::owned); }

Box Decomposition::to_global(const Box& box, Location where) const {
  const std::vector<Axis>& axes = halo_->blocks().axes();
  if (box.offset.size() != axes.size()) {
    detail::fail<ShapeError>(where, "to_global: expected a box of rank {}, got {}", axes.size(), box.offset.size());
  }
  Box global = box;
  for (size_t d = 0; d < axes.size(); ++d) {
    global = global.shifted(static_cast<int64_t>(d), axes[d].block().first - axes[d].halo, where);
  }
  return global;
}

void Decomposition::exchange(const detail::Fields& arrays, Location where) const { exchange(arrays, nullptr, where); }

void Decomposition::exchange(const detail::Fields& arrays, const std::function<void(const Box&)>& work,
                             Location where) const {
  halo_->exchange(*ranks_, arrays.list, work, {"exchange", where});
}

detail::ViewPtr Decomposition::gather_field(const detail::Field& field, int root, Location where) const {
  const Call call{"Decomposition::gather", where};
  std::optional<Buffer> own;
  std::optional<Buffer> all;
  detail::ViewPtr whole;
  ranks_->agree(call, [&] {
    const Shape& given = detail::shape_of(detail::view_of(field, call));
    ranks_->require_root(root, call);
    if (given != padded_shape() && given != block().shape) {
      call.fail<ShapeError>("expected an array of the padded shape {}, or of the block's, {}; got {}",
                            to_string(padded_shape()), to_string(block().shape), to_string(given));
    }
    own = Buffer::to_send(given == padded_shape() ? detail::part_of(field.view, owned(), where) : field.view,
                          field.item_size, call);
    if (ranks_->rank() == root) {
      all = Buffer::to_receive(shape().size(), *own, call);
      whole = detail::allocate(shape(), field.item_size, own->device(), where);
    }
    return detail::Arguments{fmt::format("of {} to rank {}", detail::type_name(field), root), halo_->description()};
  });

  detail::Messages messages(*ranks_, call);
  detail::Traffic blocks;
  for (int peer = 0; all && peer < ranks_->size(); ++peer) {
    const Box box = halo_->blocks().block_of(peer);
    messages.receive(all->bytes(blocks.count, box.shape.size()), peer);
    blocks.regions.push_back({box, blocks.count});
    blocks.count += box.shape.size();
  }
  messages.send(own->bytes(), root);
  messages.wait();

  if (all) all->accept(call);
  for (const auto& [box, first] : blocks.regions) {
    detail::copy_from_array(detail::part_of(whole, box, where), all->part(first, box.shape, call), where);
  }
  return whole;
}

}  // namespace isokern::mpi
