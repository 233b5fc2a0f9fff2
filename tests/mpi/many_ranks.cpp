// What a rank sends does not grow with the number of ranks, and a mistake among repeated exchanges reaches all of them.
#include <bit>

#include "tests/mpi/world.hpp"

namespace many_ranks_tests {

/// The destination and the bytes of each message that this rank has sent.
std::vector<std::pair<int, int>>& sent() {
  static auto& all = *new std::vector<std::pair<int, int>>;  // a static Environment sends during exit
  return all;
}

}  // namespace many_ranks_tests

// NOLINTNEXTLINE(readability-identifier-naming): it stands in for MPI's own
int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  many_ranks_tests::sent().emplace_back(dest, count);
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

namespace many_ranks_tests {

namespace {

using ik::mpi::Communicator;
using ik::mpi::Decomposition;
using ik::mpi::MpiError;

/// The most messages that any rank sends in `work`. Rank 0 prints that, and the most bytes.
template <class Work>
int count_messages(const char* name, const Work& work) {
  sent().clear();
  work();
  std::array<int, 2> most{static_cast<int>(sent().size()), 0};
  for (const auto& [peer, bytes] : sent()) most[1] += bytes;
  MPI_Allreduce(MPI_IN_PLACE, most.data(), 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  if (test::world().rank() == 0) std::printf("%s: %d messages, %d bytes\n", name, most[0], most[1]);
  return most[0];
}

/// A line of ranks that has made a few exchanges, on a communicator of its own.
struct Line {
  Line() {
    for (int step = 0; step < 3; ++step) blocks.exchange(u);
  }

  /// Makes exchanges until one throws, with `mistake` in place of the last rank's third.
  template <class Mistake>
  [[nodiscard]] std::string error_after(const Mistake& mistake, int steps) const {
    return test::message_of<ik::Error>([&] {
      for (int step = 0; step < steps; ++step) step == 2 && is_odd ? mistake() : blocks.exchange(u);
    });
  }

  void check_still_works() const {
    for (int step = 0; step < 3; ++step) {
      u.fill(world.rank() + step);
      blocks.exchange(u);
      if (!is_odd) CHECK(u.at(0, -1).item() == world.rank() + step + 1);
    }
    CHECK(world.all_reduce(1, ik::Sum{}) == world.size());
  }

  bool is_odd = test::world().rank() == test::world().size() - 1;
  Communicator world;
  ik::UseDevice use{ik::device("reference")};
  Decomposition blocks{world, 4 * world.size()};
  ik::Array<int> u = ik::zeros<int>(6);
  std::string odd = "rank " + std::to_string(world.size() - 1);
};

}  // namespace

TEST_CASE("a repeated exchange talks only to neighbours, and a reduction to few ranks", "[many]") {
  const Communicator& world = test::world();
  const ik::UseDevice use(ik::device("reference"));
  const int rounds = static_cast<int>(std::bit_width(static_cast<unsigned>(world.size() - 1)));
  CHECK(count_messages("barrier", [&] { world.barrier(); }) <= rounds);
  CHECK(count_messages("all_reduce of a number", [&] { CHECK(world.all_reduce(1, ik::Sum{}) == world.size()); }) <=
        4 * rounds);
  const auto values = ik::ones<float>(4096);
  CHECK(count_messages("all_reduce of 4096 floats", [&] { world.all_reduce(values, ik::Sum{}); }) <= 5 * rounds);
  CHECK(count_messages("all_gather of a float", [&] { world.all_gather(values.at(0, 0)); }) <= 3 * rounds + 1);

  for (const bool corners : {false, true}) {
    const Decomposition cube(world, {32, 32, 32}, {.periodic = true, .corners = corners});
    const auto u = ik::zeros<float>(cube.padded_shape());
    count_messages(corners ? "first exchange, with corners" : "first exchange", [&] { cube.exchange(u); });
    CHECK(count_messages(corners ? "exchange, with corners" : "exchange", [&] { cube.exchange(u); }) <=
          (corners ? 52 : 12));
  }
  const Line line;
  sent().clear();
  line.blocks.exchange(line.u);
  for (const auto& [peer, bytes] : sent()) CHECK(std::abs(peer - world.rank()) == 1);
}

TEST_CASE_METHOD(Line, "a mistake among repeated exchanges reaches every rank, and they go on",
                 "[many][several-ranks]") {
  const int steps = world.size() + 3;
  CHECK(test::has(error_after([&] { world.barrier(); }, steps), odd + " calls barrier"));
  check_still_works();
  CHECK(test::has(error_after([&] { blocks.exchange(ik::zeros<int>(5)); }, steps), "padded shape (6), got (5)"));
  check_still_works();

  const auto floats = ik::zeros<float>(6);
  blocks.exchange(floats);
  CHECK(test::has(error_after([&] { blocks.exchange(floats); }, steps), odd + " calls exchange of float"));
  check_still_works();

  // In this one the last rank has no neighbour at all.
  const Decomposition apart(world, 4 * world.size(), {.halo = 0});
  const auto bare = ik::zeros<int>(4);
  apart.exchange(bare);
  CHECK(test::has(error_after([&] { apart.exchange(bare); }, steps + 1), "every rank must"));
  check_still_works();
}

TEST_CASE_METHOD(Line, "ranks that a mistake has not reached hear of it at their next vote", "[many][several-ranks]") {
  const std::string error = test::message_of<MpiError>([&] {
    is_odd ? static_cast<void>(world.all_reduce(1, ik::Sum{})) : blocks.exchange(u);
    world.barrier();
  });
  CHECK(test::has(error, odd + " calls all_reduce"));
  check_still_works();
}

TEST_CASE("a rank that leaves among repeated exchanges is an error on all others", "[many][several-ranks]") {
  auto line = std::make_unique<Line>();
  line->check_still_works();
  if (line->is_odd) return;
  const std::string error = line->error_after([] {}, line->world.size() + 3);
  CHECK(test::has(error, line->odd + " has dropped"));
  CHECK_FAILS(MpiError, line->world.barrier(), line->odd + " has dropped");
}

// It takes the ten seconds of a rank's patience.
TEST_CASE_METHOD(Line, "a mistake in the last exchange is an error although far ranks block in MPI", "[.][patience]") {
  const std::string error = error_after([&] { world.barrier(); }, 3);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(test::has(error, odd + " calls barrier") == (world.rank() >= world.size() - 2));
  CHECK_FAILS(MpiError, world.barrier(), odd + " calls barrier", "has ended");
}

}  // namespace many_ranks_tests
