// Which elements of a padded array a halo exchange moves, and where to. The plan makes no call to MPI.
#pragma once

#include <vector>

#include "mpi/blocks.hpp"

namespace isokern::detail {

/// Elements of a buffer that go to, or come from, one rank.
struct Message {
  int peer;
  int64_t first;
  int64_t count;
};

/// The regions that are sent to all neighbours, or received from them, packed one after another in a buffer.
struct Traffic {
  struct Region {
    Box box;
    int64_t first;  // the index of its first element in the buffer
  };

  std::vector<Region> regions;
  std::vector<Message> messages;  // one for each neighbour
  int64_t count = 0;
};

struct ExchangePlan {
  explicit ExchangePlan(const Blocks& blocks);

  /// The copies within the array, in order, that fill the ghost cells of periodic axes that are not cut. They run
  /// before the messages, which then carry their results along. So only the axes that are cut add neighbours, whatever
  /// the array's rank.
  std::vector<std::pair<Box, Box>> wraps;  // to, from
  Traffic sent;
  Traffic received;
  std::vector<int> neighbours;

  /// The owned elements whose stencils need no ghost cell from another rank.
  Box interior;
  std::vector<Box> boundary;  // the other owned elements, as boxes that are not empty
};

}  // namespace isokern::detail
