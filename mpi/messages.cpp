#include "mpi/messages.hpp"

#include <algorithm>

#include "mpi/calls.hpp"

namespace isokern::detail {
namespace {

/// The largest size of one MPI message. MPI counts in ints, so a longer Message is sent in pieces.
constexpr int64_t piece_bytes = int64_t{1} << 30;
constexpr int tag = 0;

}  // namespace

template <class Post>
void Messages::post_pieces(const Buffer& buffer, const Message& message, bool is_received, const Post& post) {
  if (!buffer.is_staged()) lend_to_mpi(buffer.device());
  const int64_t bytes = message.count * buffer.item_size();
  for (int64_t done = 0; done < bytes; done += piece_bytes) {
    is_received_.push_back(is_received);
    call_.check(with_lent_gpu([&] {
      return post(buffer.address(message.first) + done, static_cast<int>(std::min(piece_bytes, bytes - done)),
                  &requests_.emplace_back(MPI_REQUEST_NULL));
    }));
  }
}

void Messages::send(const Buffer& buffer, const Message& message) {
  post_pieces(buffer, message, false, [&](const void* start, int bytes, MPI_Request* request) {
    return MPI_Isend(start, bytes, MPI_BYTE, message.peer, tag, ranks_.native(), request);
  });
}

// A failure is sent as empty pieces, since no piece of a real message is empty.
void Messages::send_failure(const Buffer& buffer, const Message& message) {
  post_pieces(buffer, message, false, [&](const void* /*start*/, int /*bytes*/, MPI_Request* request) {
    return MPI_Isend(nullptr, 0, MPI_BYTE, message.peer, tag, ranks_.native(), request);
  });
}

void Messages::receive(const Buffer& buffer, const Message& message) {
  post_pieces(buffer, message, true, [&](void* start, int bytes, MPI_Request* request) {
    return MPI_Irecv(start, bytes, MPI_BYTE, message.peer, tag, ranks_.native(), request);
  });
}

void Messages::wait() {
  std::vector<MPI_Status> statuses(requests_.size());
  call_.check(with_lent_gpu(
      [&] { return MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), statuses.data()); }));
  for (size_t k = 0; k < statuses.size(); ++k) {
    int bytes = 1;
    if (is_received_[k]) MPI_Get_count(&statuses[k], MPI_BYTE, &bytes);
    if (bytes == 0) call_.fail<MpiError>("rank {} failed, and sent nothing; see its error", statuses[k].MPI_SOURCE);
  }
}

}  // namespace isokern::detail
