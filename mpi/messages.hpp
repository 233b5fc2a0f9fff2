// The point-to-point messages of one collective call. Sends and receives between two ranks are matched by their order.
#pragma once

#include <vector>

#include "mpi/buffer.hpp"
#include "mpi/ranks.hpp"

namespace isokern::detail {

/// Elements of a buffer that go to, or come from, one rank.
struct Message {
  int peer;
  int64_t first;
  int64_t count;
};

class Messages {
 public:
  Messages(const Ranks& ranks, const Call& call) : ranks_(ranks), call_(call) {}

  void send(const Buffer& buffer, const Message& message);
  /// In place of `send`, tells the peer that this rank has failed.
  void send_failure(const Buffer& buffer, const Message& message);
  void receive(const Buffer& buffer, const Message& message);

  /// Waits for every send and receive. Throws MpiError if a peer has failed.
  void wait();

 private:
  template <class Post>
  void post_pieces(const Buffer& buffer, const Message& message, bool is_received, const Post& post);

  const Ranks& ranks_;
  Call call_;
  std::vector<MPI_Request> requests_;
  std::vector<bool> is_received_;
};

}  // namespace isokern::detail
