// Filling the ghost cells of padded arrays.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "mpi/buffer.hpp"
#include "mpi/exchange_plan.hpp"
#include "mpi/messages.hpp"

namespace isokern::detail {

class Halo {
 public:
  explicit Halo(Blocks blocks);

  [[nodiscard]] const Blocks& blocks() const { return blocks_; }
  [[nodiscard]] const Shape& padded_shape() const { return padded_shape_; }
  [[nodiscard]] const std::string& description() const { return description_; }

  /// Implements Decomposition::exchange. `work` may be empty.
  void exchange(Ranks& ranks, const std::vector<Field>& fields, const std::function<void(const Box&)>& work,
                const Call& call);

 private:
  /// The send and receive buffers of one array. Later exchanges reuse them for any array with the same device and
  /// element size.
  struct Mailbox {
    Buffer out;
    Buffer in;
    bool may_be_shared;  // as the two were made
    /// A queue that copies staged buffers to and from the host, concurrently with the application's work.
    std::optional<Queue> copies = {};
    /// Recorded on the application's queue after packing, so that waiting for it reports the failure of any earlier
    /// kernel.
    Event gathered = {};
    Event packed = {};
    Event unpacked = {};
  };

  void check(const Field& field, const Call& call) const;
  Mailbox& mailbox_for(const Field& field, const std::vector<Mailbox*>& taken, const Call& call);
  void pack(const ViewPtr& array, Mailbox& mailbox, const Call& call) const;
  void unpack(const ViewPtr& array, Mailbox& mailbox, const Call& call) const;
  void post(const std::vector<Mailbox*>& mailboxes, bool is_packed, std::span<const int> skipped,
            Messages& messages) const;

  Blocks blocks_;
  ExchangePlan plan_;
  Shape padded_shape_;
  std::string description_;
  std::deque<Mailbox> mailboxes_;
  std::optional<Device> own_gpu_;  // one that greetings have shown no neighbour to have
  bool has_shared_gpu_ = false;    // it stays set, so that the mailboxes are not made again and again
};

}  // namespace isokern::detail
