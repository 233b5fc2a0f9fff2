// The point-to-point messages of one collective call. Sends and receives between two ranks are matched by their order.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "mpi/ranks.hpp"

namespace isokern::detail {

/// Memory that MPI may use: the host's, or that of Buffer::bytes.
using Bytes = std::span<std::byte>;

class Messages {
 public:
  Messages(const Ranks& ranks, const Call& call) : ranks_(ranks), call_(call) {}

  void send(Bytes bytes, int peer);
  /// In place of `send`, tells the peer that this rank has failed.
  void send_failure(Bytes bytes, int peer);
  void receive(Bytes bytes, int peer);

  /// Waits for every send and receive. Throws MpiError if a peer has failed.
  void wait();

 private:
  template <class Post>
  void post_pieces(Bytes bytes, bool is_received, const Post& post);

  const Ranks& ranks_;
  Call call_;
  std::vector<MPI_Request> requests_;
  std::vector<bool> is_received_;
};

/// Where the part of each rank starts in a whole, in bytes. For the number of ranks, it gives the whole's size.
using PartStarts = std::function<size_t(int rank)>;

// Both of these take ceil(log2(ranks)) rounds, by the algorithms of Bruck and others (1997).

/// Gives each rank all parts of `whole`, of which it has only its own.
void spread_parts(const Ranks& ranks, Bytes whole, const PartStarts& start_of, const Call& call);

/// Returns this rank's part of each rank's `whole`, in the order of the ranks. The memory must be the host's.
std::vector<std::byte> collect_parts(const Ranks& ranks, Bytes whole, const PartStarts& start_of, const Call& call);

}  // namespace isokern::detail
