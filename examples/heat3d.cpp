// The heat equation in a cube that is periodic along its first axis and cold at the other walls, on any number of
// ranks:
//
//   mpirun -n 4 heat3d [SIDE [STEPS]]
//
// It prints a hash of the final field, which depends on neither the ranks nor their devices.
#include <bit>
#include <charconv>
#include <chrono>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <isokern/mpi.hpp>
#include <numbers>
#include <string_view>

namespace ik = isokern;

namespace {

using Field = ik::Array<float>;

constexpr float diffusivity = 0.125f;

/// One Fourier mode of the discrete equation. Each step scales it by the same factor, so the exact answer is known.
struct Mode {
  explicit Mode(int64_t side)
      : around(2 * std::numbers::pi / static_cast<double>(side)),
        across(std::numbers::pi / static_cast<double>(side + 1)) {}

  [[nodiscard]] ik::Expr<float> in(const ik::mpi::Box& block) const {
    return ik::generate(block.shape, [&](const ik::Index& i) {
      const auto at = [&](size_t axis) { return ik::cast<float>(i[axis] + block.offset[axis] + 1); };
      return ik::cos(around * at(0)) * ik::sin(across * at(1)) * ik::sin(across * at(2));
    });
  }
  [[nodiscard]] double decay() const {
    return 1 - 2 * double{diffusivity} * (3 - std::cos(around) - 2 * std::cos(across));
  }

  double around;
  double across;
};

void step(const ik::mpi::Decomposition& blocks, const Field& now, const Field& next) {
  blocks.exchange(now, [&](const ik::mpi::Box& box) {
    const Field u = box.grown(1).of(now);
    const Field out = box.of(next);
    const auto body = [&](const ik::Index& i) {
      const ik::Int x = i[0] + 1, y = i[1] + 1, z = i[2] + 1;
      const auto around =
          u(x - 1, y, z) + u(x + 1, y, z) + u(x, y - 1, z) + u(x, y + 1, z) + u(x, y, z - 1) + u(x, y, z + 1);
      out(i[0], i[1], i[2]) = u(x, y, z) + diffusivity * (around - 6 * u(x, y, z));
    };
    ik::launch(box.shape, body, {.name = "heat"});
  });
}

uint64_t hash_of(const Field& field) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const float value : field.to_vector()) hash = (hash ^ std::bit_cast<uint32_t>(value)) * 0x100000001b3;
  return hash;
}

int simulate(const ik::mpi::Communicator& world, int64_t side, int64_t steps) {
  const ik::UseDevice use(world.device());
  std::printf("rank %d is on %s\n", world.rank(), ik::device().id().c_str());
  const ik::mpi::Decomposition blocks(world, {side, side, side}, {.periodic = {true, false, false}, .corners = false});

  const Mode mode(side);
  Field now = ik::zeros<float>(blocks.padded_shape());  // the ghost cells at the walls stay 0
  Field next = ik::zeros<float>(blocks.padded_shape());
  blocks.owned().of(now).assign(mode.in(blocks.block()));

  const auto time = [&] {
    ik::device().synchronize();
    world.barrier();
    return std::chrono::steady_clock::now();
  };
  // The first half of the steps, in which kernels are compiled, is not timed.
  const int64_t timed = steps - steps / 2;
  auto start = time();
  for (int64_t left = steps; left > 0; --left) {
    if (left == timed) start = time();
    step(blocks, now, next);
    std::swap(now, next);
  }
  const std::chrono::duration<double, std::milli> elapsed = time() - start;

  const ik::Expr<float> exact = mode.in(blocks.block()) * std::pow(mode.decay(), steps);
  const float error = world.all_reduce(ik::amax(ik::abs(blocks.owned().of(now) - exact)), ik::Max{}).item();
  if (const std::optional<Field> whole = blocks.gather(now)) {
    std::printf("grid %s: hash %016" PRIx64 ", error %.1e, %.3f ms a step\n", to_string(blocks.grid()).c_str(),
                hash_of(*whole), double{error}, elapsed.count() / static_cast<double>(timed));
  }
  return error < 1e-6 + 1e-7 * static_cast<double>(steps) ? 0 : 1;
}

/// The number that `text` spells, or 0 if it is not a number.
int64_t number_in(std::string_view text) {
  int64_t number = 0;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end() ? number : 0;
}

}  // namespace

int main(int count, char** arguments) {
  const ik::mpi::Environment mpi;
  const ik::mpi::Communicator world;
  const int64_t side = count > 1 ? number_in(arguments[1]) : 64;
  const int64_t steps = count > 2 ? number_in(arguments[2]) : 100;
  if (side < 1 || steps < 1 || count > 3) {
    std::fputs("usage: heat3d [SIDE [STEPS]]\n", stderr);
    return 2;
  }
  try {
    return simulate(world, side, steps);
  } catch (const ik::Error& error) {
    std::fprintf(stderr, "rank %d: %s\n", world.rank(), error.what());
    return 1;
  }
}
