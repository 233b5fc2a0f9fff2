#include "mpi/messages.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "mpi/calls.hpp"

namespace isokern::detail {
namespace {

/// The largest size of one MPI message. MPI counts in ints, so a longer one is sent in pieces.
constexpr size_t piece_bytes = size_t{1} << 30;
constexpr int tag = 0;

}  // namespace

template <class Post>
void Messages::post_pieces(Bytes bytes, bool is_received, const Post& post) {
  with_lent_gpu([&] {
    for (size_t done = 0; done < bytes.size(); done += piece_bytes) {
      is_received_.push_back(is_received);
      call_.check(post(bytes.data() + done, static_cast<int>(std::min(piece_bytes, bytes.size() - done)),
                       &requests_.emplace_back(MPI_REQUEST_NULL)));
    }
  });
}

void Messages::send(Bytes bytes, int peer) {
  post_pieces(bytes, false, [&](const void* start, int count, MPI_Request* request) {
    return MPI_Isend(start, count, MPI_BYTE, peer, tag, ranks_.native(), request);
  });
}

// A failure is sent as empty pieces, since no piece of a real message is empty.
void Messages::send_failure(Bytes bytes, int peer) {
  post_pieces(bytes, false, [&](const void* /*start*/, int /*count*/, MPI_Request* request) {
    return MPI_Isend(nullptr, 0, MPI_BYTE, peer, tag, ranks_.native(), request);
  });
}

void Messages::receive(Bytes bytes, int peer) {
  post_pieces(bytes, true, [&](void* start, int count, MPI_Request* request) {
    return MPI_Irecv(start, count, MPI_BYTE, peer, tag, ranks_.native(), request);
  });
}

void Messages::wait() {
  std::vector<MPI_Status> statuses(requests_.size());
  with_lent_gpu(
      [&] { call_.check(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), statuses.data())); });
  for (size_t k = 0; k < statuses.size(); ++k) {
    int bytes = 1;
    if (is_received_[k]) MPI_Get_count(&statuses[k], MPI_BYTE, &bytes);
    if (bytes == 0) call_.fail<MpiError>("rank {} failed, and sent nothing; see its error", statuses[k].MPI_SOURCE);
  }
}

// Before the round of a distance, each rank has that many parts, from its own on around the ring of ranks.
void spread_parts(const Ranks& ranks, Bytes whole, const PartStarts& start_of, const Call& call) {
  const int size = ranks.size();
  const auto parts = [&](int first, int end) {
    return whole.subspan(start_of(first), start_of(end) - start_of(first));
  };
  for (int distance = 1; distance < size; distance *= 2) {
    const int count = std::min(distance, size - distance);
    const auto around_ring = [&](int first) {
      return std::array{parts(first, std::min(first + count, size)), parts(0, std::max(first + count - size, 0))};
    };
    const int next = (ranks.rank() + distance) % size;
    Messages messages(ranks, call);
    for (const Bytes bytes : around_ring(next)) messages.receive(bytes, next);
    for (const Bytes bytes : around_ring(ranks.rank())) messages.send(bytes, (ranks.rank() + size - distance) % size);
    messages.wait();
  }
}

// The part in slot k must move k ranks up the ring. It does so by each power of two in k, and stays in that slot.
std::vector<std::byte> collect_parts(const Ranks& ranks, Bytes whole, const PartStarts& start_of, const Call& call) {
  const int size = ranks.size();
  const auto part_for = [&](int ranks_ahead) {
    const int rank = (ranks.rank() + ranks_ahead) % size;
    return whole.subspan(start_of(rank), start_of(rank + 1) - start_of(rank));
  };
  std::vector<std::vector<std::byte>> slots;
  slots.reserve(static_cast<size_t>(size));
  for (int k = 0; k < size; ++k) slots.emplace_back(part_for(k).begin(), part_for(k).end());

  std::vector<std::byte> sent;
  std::vector<std::byte> received;
  for (int distance = 1; distance < size; distance *= 2) {
    const auto for_moving = [&](const auto& visit) {
      for (int k = distance; k < size; k = (k + 1) | distance)
        visit(slots[static_cast<size_t>(k)], k & -(2 * distance));
    };
    size_t count = 0;
    sent.clear();
    for_moving([&](std::vector<std::byte>& slot, int still_to_go) {
      sent.insert(sent.end(), slot.begin(), slot.end());
      slot.resize(part_for(still_to_go).size());
      count += slot.size();
    });
    received.resize(count);
    Messages messages(ranks, call);
    messages.receive(received, (ranks.rank() + size - distance) % size);
    messages.send(sent, (ranks.rank() + distance) % size);
    messages.wait();
    auto next = received.begin();
    for_moving([&](std::vector<std::byte>& slot, int /*still_to_go*/) {
      std::copy_n(std::exchange(next, next + std::ssize(slot)), slot.size(), slot.begin());
    });
  }

  received.clear();
  for (int origin = 0; origin < size; ++origin) {
    const std::vector<std::byte>& slot = slots[static_cast<size_t>((ranks.rank() + size - origin) % size)];
    received.insert(received.end(), slot.begin(), slot.end());
  }
  return received;
}

}  // namespace isokern::detail
