// A mistake on one rank is an error on all, and they stay in step.
#include "tests/mpi/world.hpp"

namespace mistakes_tests {

namespace {

using ik::ShapeError;
using ik::mpi::Box;
using ik::mpi::Communicator;
using ik::mpi::Decomposition;
using ik::mpi::MpiError;

struct OddOneOut {
  OddOneOut() = default;
  OddOneOut(const OddOneOut&) = delete;
  OddOneOut& operator=(const OddOneOut&) = delete;
  ~OddOneOut() { CHECK(world.all_reduce(1, ik::Sum{}) == world.size()); }

  Communicator world = test::world();
  ik::UseDevice use{ik::device("reference")};
  bool is_odd = world.rank() == world.size() - 1;
  std::string odd = "rank " + std::to_string(world.size() - 1);
};

}  // namespace

TEST_CASE_METHOD(OddOneOut, "ranks that differ in a shape get a ShapeError", "[several-ranks]") {
  CHECK_FAILS(ShapeError, Decomposition(world, {64, is_odd ? 9 : 8}), "rank 0 has shape (64, 8)",
              odd + " has shape (64, 9)");
  CHECK_FAILS(ShapeError, Decomposition(world, is_odd ? ik::Shape{64, 1} : 64), odd + " has shape (64, 1)");
  CHECK_FAILS(ShapeError, Decomposition(world, 64, {.halo = is_odd ? 2 : 1}), "halo (1)", "halo (2)");
  CHECK_FAILS(ShapeError, Decomposition(world, 64, {.periodic = is_odd}), "periodic (false)", "periodic (true)");
  CHECK_FAILS(ShapeError, Decomposition(world, is_odd ? 1 : 64), "cannot cut shape (1)");

  const auto a = ik::zeros<float>(is_odd ? ik::Shape{3, 2} : ik::Shape{2, 3});
  CHECK_FAILS(ShapeError, world.all_reduce(a, ik::Sum{}),
              "all_reduce: rank 0 has shape (2, 3), but " + odd + " has shape (3, 2)");
  CHECK_FAILS(ShapeError, world.gather(a), "(2, 3)", "(3, 2)");
  CHECK_FAILS(ShapeError, world.all_gather(a), "(2, 3)", "(3, 2)");

  const Decomposition one(world, 64);
  const Decomposition other(world, 96);
  const Decomposition& own = is_odd ? other : one;
  CHECK_FAILS(ShapeError, own.exchange(ik::zeros<float>(own.padded_shape())), "shape (64)", "shape (96)");
  CHECK_FAILS(ShapeError, own.gather(ik::zeros<float>(own.padded_shape())), "shape (64)", "shape (96)");
}

TEST_CASE_METHOD(OddOneOut, "ranks that make different calls get an MpiError", "[several-ranks]") {
  CHECK_FAILS(MpiError, is_odd ? world.all_reduce(1, ik::Max{}) : world.all_reduce(1, ik::Sum{}), "ik::Sum", "ik::Max");
  const Decomposition blocks(world, 64);
  const auto a = ik::zeros<float>(blocks.padded_shape());
  const auto b = ik::zeros<int32_t>(blocks.padded_shape());
  CHECK_FAILS(MpiError, is_odd ? world.barrier() : blocks.exchange(a), "calls exchange of float",
              odd + " calls barrier");
  CHECK_FAILS(MpiError, is_odd ? blocks.exchange(b) : blocks.exchange(a), "of float", "of int32_t");
  CHECK_FAILS(MpiError, is_odd ? blocks.exchange({a, b}) : blocks.exchange(a), "of float, int32_t");
  CHECK_FAILS(MpiError, blocks.gather(a, is_odd ? 1 : 0), "to rank 0", "to rank 1");
}

TEST_CASE_METHOD(OddOneOut, "a bad argument on one rank is reported on all") {
  const Decomposition blocks(world, {16, 4});
  const auto good = ik::zeros<float>(blocks.padded_shape());
  const auto or_good = [&](const ik::Array<float>& bad) { return is_odd ? bad : good; };
  const std::string whose = is_odd ? "" : odd + " failed";
  CHECK_FAILS(ShapeError, blocks.exchange(or_good(ik::zeros<float>(3))), whose, "padded shape", "got (3)");
  CHECK_FAILS(ShapeError, blocks.gather(or_good(ik::zeros<float>(3))), whose, "padded shape", "got (3)");
  CHECK_FAILS(ik::Error, blocks.exchange(or_good(good.at(0, 0).broadcast_to(good.shape()))), whose, "read-only");
  CHECK_FAILS(ik::Error, blocks.exchange(or_good({})), whose, "Array");
  CHECK_FAILS(ik::Error, world.all_reduce(or_good({}), ik::Sum{}), whose, "Array");
  CHECK_FAILS(MpiError, world.gather(ik::zeros<float>(1), is_odd ? world.size() : 0), whose, "expected a root");
  CHECK_FAILS(MpiError, blocks.gather(good, -1), "expected a root");
  CHECK_FAILS(ik::Error, ik::record([&] { blocks.exchange(good); }), "exchange inside the ik::record");
  CHECK_FAILS(MpiError, Communicator{MPI_COMM_NULL}, "MPI_COMM_NULL");

  const test::Setting setting("ISOKERN_MPI_DIRECT", is_odd ? "maybe" : "");
  CHECK_FAILS(ik::Error, world.all_gather(ik::zeros<float>(1)), whose, "expected 1, 0, on or off");
}

TEST_CASE_METHOD(OddOneOut, "whatever one rank's combiner throws, all hear of it") {
  struct Unusual {};
  const auto combine = [&](const ik::Val<int>& a, const ik::Val<int>& b) { return is_odd ? throw Unusual() : a + b; };
  if (is_odd) {
    CHECK_THROWS_AS(world.all_reduce(1, combine), Unusual);
  } else {
    CHECK_FAILS(MpiError, world.all_reduce(1, combine), odd + " failed", "no std::exception");
  }
}

TEST_CASE("a host number is reduced although a rank has no default device") {
  const Communicator& world = test::world();
  const test::Setting setting("ISOKERN_DEVICE", world.rank() == 0 ? "absent" : "");
  CHECK(world.all_reduce(1, ik::Sum{}) == world.size());
}

TEST_CASE_METHOD(OddOneOut, "a decomposition that cannot be is refused") {
  const int n = world.size();
  CHECK_FAILS(ShapeError, Decomposition(world, {8, 8}, {.halo = {1, 1, 1}}), "2 axes, but `halo` lists 3");
  CHECK_FAILS(ShapeError, Decomposition(world, 8, {.halo = -1}), "halo of -1");
  CHECK_FAILS(ShapeError, Decomposition(world, 8, {.halo = INT64_MAX}), "cannot have a halo");
  CHECK_FAILS(ShapeError, Decomposition(world, 8, {.grid = -2}), "-2 blocks");
  CHECK_FAILS(ShapeError, Decomposition(world, 64, {.grid = n + 1}), "into " + std::to_string(n) + " blocks");
  CHECK_FAILS(ShapeError, Decomposition(world, 3 * n - 1, {.halo = 3, .periodic = true}), "as wide as the halo");
  if (n > 1) CHECK_FAILS(ShapeError, Decomposition(world, ik::Shape{}), "cannot cut shape ()");
}

TEST_CASE_METHOD(OddOneOut, "work that throws strands no neighbour") {
  const Decomposition blocks(world, 8 * world.size(), {.periodic = true});
  const auto u = ik::full(10, world.rank());
  const std::string thrown = test::message_of<std::range_error>([&] {
    blocks.exchange(u, [&](const Box& /*box*/) {
      if (is_odd) throw std::range_error("mine");
    });
  });
  CHECK((thrown == "mine") == is_odd);
  if (!is_odd) CHECK(u.at(0, -1).item() == world.rank() + 1);
  CHECK_FAILS(MpiError, blocks.exchange(u, [&](const Box& /*box*/) { world.barrier(); }), "inside the work");
}

TEST_CASE_METHOD(OddOneOut, "a kernel's failure is not sent on as data") {
  const ik::Device device = GENERATE(from_range(ik::devices()));
  const ik::UseDevice use_device(device);
  const Decomposition blocks(world, 8 * world.size(), {.periodic = true});
  const auto u = ik::zeros<float>(10);
  bool has_neighbours_cells = false;
  const std::string message = test::message_of<ik::Error>([&] {
    try {
      ik::launch(10, [&](const ik::Index& i) { ik::check(u[i] == (is_odd ? 1 : 0), "planted"); });
    } catch (const ik::KernelError&) {  // at once, on a device that runs kernels as they are launched
      blocks.exchange(ik::Array<float>());
    }
    blocks.exchange(u);
    has_neighbours_cells = true;
    device.synchronize();
  });
  INFO(message << " on " << device.id());
  CHECK((message != "nothing was thrown" || !is_odd));
  if (world.rank() == 0 && !is_odd) CHECK((!has_neighbours_cells && test::has(message, odd + " failed")));
}

TEST_CASE_METHOD(OddOneOut, "a rank that has left is an error, from then on") {
  std::optional<Communicator> copy = Communicator();
  if (is_odd) copy.reset();
  for (int round = 0; copy && round < 2; ++round) CHECK_FAILS(MpiError, copy->barrier(), odd + " has dropped");
}

}  // namespace mistakes_tests
