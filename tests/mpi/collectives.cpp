#include <sched.h>

#include <numeric>

#include "tests/mpi/world.hpp"

namespace collectives_tests {

namespace {

struct Particle {
  float mass;
  std::array<int16_t, 4> cell;
  friend bool operator==(const Particle&, const Particle&) = default;
};

}  // namespace

TEST_CASE("all_reduce folds from the left, in the order of the ranks") {
  ON_MIXED_DEVICES();
  for (const int64_t count : {0, 1, 3, 1001}) {
    const ik::Array<int64_t> own = ik::arange<int64_t>(0, count) + int64_t{world.rank()};
    const auto digits = world.all_reduce(own, [](const ik::Int& a, const ik::Int& b) { return a * 10 - b; });
    std::vector<int64_t> expected(static_cast<size_t>(count));
    for (int64_t k = 0; k < count; ++k) {
      int64_t total = k;
      for (int rank = 1; rank < world.size(); ++rank) total = total * 10 - (k + rank);
      expected[static_cast<size_t>(k)] = total;
    }
    CHECK(digits.to_vector() == expected);
    CHECK(digits.device() == device);
    if (count > 0) CHECK(own.at(0, 0).item() == world.rank());
  }
}

TEST_CASE("a float sum rounds as that fold does") {
  ON_MIXED_DEVICES();
  // Each 1 is lost beside 2^24, unless two are added first.
  CHECK(world.all_reduce(world.rank() == 0 ? 0x1p24f : 1.0f, ik::Sum{}) == 0x1p24f);
  CHECK(world.all_reduce(world.rank() == world.size() - 1, ik::Max{}));
}

TEST_CASE("all_reduce keeps the shape of any view") {
  ON_MIXED_DEVICES();
  const ik::Array<int32_t> own = ik::arange<int32_t>(0, 6).reshape({2, 3}) * (world.rank() + 1);
  const ik::Array<int32_t> greatest = world.all_reduce(own.transpose(), ik::Max{});
  const int n = world.size();
  CHECK(greatest.shape() == ik::Shape{3, 2});
  CHECK(greatest.to_vector() == std::vector<int32_t>{0, 3 * n, n, 4 * n, 2 * n, 5 * n});
  CHECK(world.all_reduce(ik::sum(own), ik::Min{}).item() == 15);
}

TEST_CASE("gather stacks the ranks' arrays on the root alone") {
  ON_MIXED_DEVICES();
  const auto own = ik::arange<int32_t>(4 * world.rank(), 4 * world.rank() + 4).reshape({2, 2});
  std::vector<int32_t> ramp(4 * static_cast<size_t>(world.size()));
  std::iota(ramp.begin(), ramp.end(), 0);
  for (int root = 0; root < world.size(); ++root) {
    const std::optional<ik::Array<int32_t>> stacked = world.gather(own, root);
    CHECK(stacked.has_value() == (world.rank() == root));
    if (!stacked) continue;
    CHECK(stacked->shape() == ik::Shape{world.size(), 2, 2});
    CHECK(stacked->to_vector() == ramp);
  }
  CHECK(world.all_gather(own).to_vector() == ramp);
  CHECK(world.all_gather(ik::empty<float>({3, 0})).shape() == ik::Shape{world.size(), 3, 0});
}

TEST_CASE("structs travel whole") {
  ON_MIXED_DEVICES();
  const auto of_rank = [](int rank) { return Particle{1.5f, {1, 2, 3, static_cast<int16_t>(rank)}}; };
  const std::vector<Particle> all = world.all_gather(ik::array(std::vector{of_rank(world.rank())})).to_vector();
  CHECK(std::ssize(all) == world.size());
  for (size_t rank = 0; rank < all.size(); ++rank) CHECK((all[rank] == of_rank(static_cast<int>(rank))));
}

TEST_CASE("a communicator may be a part of the world, and leaves the application's messages alone") {
  ON_MIXED_DEVICES();
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world.rank() % 2, 0, &half);
  int letter = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&letter, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &request);

  const ik::mpi::Communicator part(half);
  CHECK(part.rank() == world.rank() / 2);
  CHECK(part.all_reduce(1, ik::Sum{}) == (world.size() + 1 - world.rank() % 2) / 2);

  const int sent = 42;
  MPI_Send(&sent, 1, MPI_INT, part.rank(), 0, half);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(letter == sent);
  MPI_Comm_free(&half);
}

TEST_CASE("ranks take turns among the devices of a backend, unless given a number") {
  const ik::mpi::Communicator& world = test::world();
  CHECK(world.local_rank() == world.rank());
  for (const ik::BackendStatus& backend : ik::backends()) {
    if (backend.devices.empty()) continue;
    std::vector<ik::Device> alike = backend.devices;
    std::erase_if(alike, [&](const ik::Device& other) {
      const ik::DeviceInfo& first = backend.devices[0].info();
      return other.info().kind != first.kind || other.info().exact != first.exact;
    });
    const test::Setting any("ISOKERN_DEVICE", backend.name);
    CHECK(world.device().id() == alike[static_cast<size_t>(world.rank()) % alike.size()].id());
    const test::Setting one("ISOKERN_DEVICE", backend.devices.back().id());
    CHECK(world.device().id() == backend.devices.back().id());
    const test::Setting padded("ISOKERN_DEVICE", " '" + backend.devices.back().id() + "'\r");
    CHECK(world.device().id() == backend.devices.back().id());
  }
}

TEST_CASE("the ranks of a machine do not start more threads than it has cores") {
  const ik::mpi::Communicator& world = test::world();
  const int threads = world.all_reduce(ik::device("cpu").info().compute_units, ik::Sum{});
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  MPI_Allreduce(MPI_IN_PLACE, &cores, sizeof cores, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
  CHECK(threads <= std::max(CPU_COUNT(&cores), world.size()));
}

TEST_CASE("a message may be longer than an int counts", "[.slow]") {
  const ik::mpi::Communicator& world = test::world();
  const int64_t count = (int64_t{1} << 31) + 5;
  const auto of_rank = [&](int rank) {
    return ik::generate(count, [&](const ik::Index& i) { return ik::cast<uint8_t>(i % 251 + rank); });
  };
  const auto stacked = world.gather(of_rank(world.rank()).eval());
  CHECK(stacked.has_value() == (world.rank() == 0));
  for (int rank = 0; stacked && rank < world.size(); ++rank)
    CHECK(ik::all(stacked->at(0, rank) == of_rank(rank)).item());
}

TEMPLATE_TEST_CASE("an assembly with an Accumulator has the same bits on any device, and on any number of ranks", "",
                   float, double) {
  ON_MIXED_DEVICES();
  constexpr int64_t nodes = 23;
  // Springs of very different stiffness between random nodes, of which a rank takes every `step`-th.
  const auto assemble = [&](int64_t first, int64_t step, const ik::Device& on) {
    const ik::Array<int> ends = ik::cast<int>(nodes * ik::random::uniform<float>({5000, 2}, 1, on));
    const ik::Array<TestType> stiffness = ik::exp(15 * ik::random::normal<TestType>(5000, 2, on));
    ik::Accumulator<TestType> matrix({nodes, nodes}, on);
    ik::launch((5000 - first + step - 1) / step, [&](const ik::Index& i) {
      const ik::Int e = first + i * step;
      for (int k = 0; k < 4; ++k) matrix.add({ends(e, k / 2), ends(e, k % 2)}, (k % 3 == 0 ? 1 : -1) * stiffness[e]);
    });
    return matrix;
  };
  const auto got = world.all_reduce(assemble(world.rank(), world.size(), device)).result().to_vector();
  CHECK(got == assemble(0, 1, ik::device("reference")).result().to_vector());
}

}  // namespace collectives_tests
