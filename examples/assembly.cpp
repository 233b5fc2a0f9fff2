// Assembles the stiffness matrix of the Laplacian on a distorted mesh of triangles, whose elements are dealt to the
// ranks:
//
//   mpirun -n 4 assembly
//
// Up to six elements add to each entry, in any order. The hash that it prints depends on neither the ranks nor their
// devices.
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <isokern/mpi.hpp>

namespace ik = isokern;

int main() {
  const ik::mpi::Environment mpi;
  const ik::mpi::Communicator world;
  const ik::UseDevice use(world.device());

  constexpr int64_t cells = 40;  // along a side; each is cut into two triangles
  const ik::Array<float> shifts = 0.4f * ik::random::uniform<float>({cells + 1, cells + 1, 2}, 1);
  // A node's row of the matrix has an entry for each of the 3 by 3 nodes around it.
  const ik::Accumulator<float> matrix({cells + 1, cells + 1, 3, 3});

  const int64_t own = (2 * cells * cells - world.rank() + world.size() - 1) / world.size();
  ik::launch(own, [&](const ik::Index& i) {
    const ik::Int element = i * world.size() + world.rank();
    const ik::Int row = element / 2 / cells, column = element / 2 % cells, is_lower = element % 2;
    const std::array<ik::Int, 3> rows{row, row + is_lower, row + 1};
    const std::array<ik::Int, 3> columns{column, column + 1 - is_lower, column + 1};
    const auto corner = [&](size_t k) {
      return ik::Val<ik::Vec<float, 2>>{ik::cast<float>(rows[k]) + shifts(rows[k], columns[k], 0),
                                        ik::cast<float>(columns[k]) + shifts(rows[k], columns[k], 1)};
    };
    const std::array sides{corner(2) - corner(1), corner(0) - corner(2), corner(1) - corner(0)};
    const auto area = ik::abs(sides[0][0] * sides[1][1] - sides[0][1] * sides[1][0]) / 2;
    for (size_t a = 0; a < 3; ++a) {
      for (size_t b = 0; b < 3; ++b) {
        matrix.add({rows[a], columns[a], rows[b] - rows[a] + 1, columns[b] - columns[a] + 1},
                   ik::dot(sides[a], sides[b]) / (4 * area));
      }
    }
  });
  const ik::Array<float> entries = world.all_reduce(matrix).result();

  // The Laplacian of a constant is 0.
  const float error = ik::amax(ik::abs(ik::sum(entries, {2, 3}))).item();
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, a word at a time
  for (const float entry : entries.to_vector()) hash = (hash ^ std::bit_cast<uint32_t>(entry)) * 0x100000001b3;
  if (world.rank() == 0) std::printf("hash %016" PRIx64 ", largest sum of a row %.1e\n", hash, double{error});
  return error < 1e-5f ? 0 : 1;
}
