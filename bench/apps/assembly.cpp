// Finite-element assembly of the Laplacian on a mesh of linear tetrahedra. Each item computes one element's 4 by 4
// matrix, searches the rows of a CSR matrix for its entries, and adds them with atomics or to an Accumulator.
#include <memory>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace assembly {

using Point = Vec<float, 3>;

struct Mesh {
  int side;  // of the cube that it fills
  std::vector<Point> nodes;
  std::vector<Vec<int, 4>> elements;
  std::vector<int> starts;
  std::vector<int> columns;
};

std::array<int, 3> grid_point(int node, int side) {
  return {node % (side + 1), node / (side + 1) % (side + 1), node / (side + 1) / (side + 1)};
}

bool is_inner(int node, int side) {
  return std::ranges::all_of(grid_point(node, side), [&](int at) { return at > 0 && at < side; });
}

/// A grid of cubes, each cut into six tetrahedra, whose inner nodes are displaced. The kernels know nothing of the
/// grid.
Mesh make_mesh(int side) {
  Draws draws;
  Mesh mesh{side, {}, {}, {0}, {}};
  const std::array strides{1, side + 1, (side + 1) * (side + 1)};
  for (int node = 0; node < strides[2] * (side + 1); ++node) {
    const std::array<int, 3> at = grid_point(node, side);
    const auto displaced = [&](size_t d) {
      return float(at[d]) + (is_inner(node, side) ? draws.between(-0.1F, 0.1F) : 0);
    };
    mesh.nodes.push_back({displaced(0), displaced(1), displaced(2)});
    // An edge goes up along some of the axes, or down along some. The bits of |edge| name them.
    for (int edge = -7; edge <= 7; ++edge) {
      int other = node;
      bool exists = true;
      for (size_t d = 0; d < 3; ++d) {
        if ((abs(edge) >> d & 1) == 0) continue;
        exists = exists && at[d] != (edge < 0 ? 0 : side);
        other += edge < 0 ? -strides[d] : strides[d];
      }
      if (exists) mesh.columns.push_back(other);
    }
    mesh.starts.push_back(static_cast<int>(mesh.columns.size()));
    if (std::ranges::count(at, side) > 0) continue;
    std::array path = strides;
    do {
      mesh.elements.push_back({node, node + path[0], node + path[0] + path[1], node + path[0] + path[1] + path[2]});
    } while (std::ranges::next_permutation(path).found);
  }
  return mesh;
}

struct State {
  State(const Mesh& mesh, const Device& device)
      : nodes(array(mesh.nodes, device)),
        elements(array(mesh.elements, device)),
        starts(array(mesh.starts, device)),
        columns(array(mesh.columns, device)),
        values(zeros<float>(columns.shape(), device)) {}

  Array<Point> nodes;
  Array<Vec<int, 4>> elements;
  Array<int> starts, columns;
  Array<float> values;
};

/// Calls `add(entry, value)` for each entry of each element's matrix.
void assemble(const State& s, const auto& add) {
  launch(s.elements.shape(), [&](const Index& i) {
    const auto nodes = s.elements[i];
    const auto edge = [&](int k) { return s.nodes[nodes[k]] - s.nodes[nodes[0]]; };
    const auto u = edge(1), v = edge(2), w = edge(3);
    // The gradients of the shape functions, times six times the volume.
    Val<Mat<float, 4, 3>> normals{Point{}, cross(v, w), cross(w, u), cross(u, v)};
    normals[0] = -(normals[1] + normals[2] + normals[3]);
    const Val<float> scale = 1 / (6 * abs(dot(u, normals[1])));
    for (int a = 0; a < 4; ++a) {
      for (int b = 0; b < 4; ++b) {
        Val<int> entry = s.starts[nodes[a]];
        while_([&] { return s.columns[entry] != nodes[b]; }, [&] { entry += 1; });
        add(entry, scale * dot(normals[a], normals[b]));
      }
    }
  });
}

void assemble_by_atomics(const State& s) {
  s.values.fill(0);
  assemble(s, [&](const auto& entry, const auto& value) { atomic_add(s.values[entry], value); });
}

/// Its bits are the same on every device, and in every run.
void assemble_exactly(const State& s) {
  const Accumulator<float> sums(s.values.shape(), s.values.device());
  assemble(s, [&](const auto& entry, const auto& value) { sums.add(entry, value); });
  s.values.assign(sums.result());
}

constexpr const char* twin_source = R"c(
FUNCTION float inner(const float* a, const float* b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
FUNCTION void cross(float* c, const float* a, const float* b) {
  c[0] = a[1] * b[2] - a[2] * b[1], c[1] = a[2] * b[0] - a[0] * b[2], c[2] = a[0] * b[1] - a[1] * b[0];
}
KERNEL(assemble, const float* __restrict__ points, const int* __restrict__ elements, const int* __restrict__ starts,
       const int* __restrict__ columns, float* __restrict__ values) {
  EACH(i) {
    const int nodes[4] = {elements[4 * i], elements[4 * i + 1], elements[4 * i + 2], elements[4 * i + 3]};
    float edges[3][3], normals[4][3];
    for (int k = 0; k < 3; ++k)
      for (int d = 0; d < 3; ++d) edges[k][d] = points[3 * nodes[k + 1] + d] - points[3 * nodes[0] + d];
    cross(normals[1], edges[1], edges[2]), cross(normals[2], edges[2], edges[0]), cross(normals[3], edges[0], edges[1]);
    for (int d = 0; d < 3; ++d) normals[0][d] = -(normals[1][d] + normals[2][d] + normals[3][d]);
    const float scale = 1.0f / (6.0f * fabsf(inner(edges[0], normals[1])));
#if GPU
#pragma unroll
#endif
    for (int a = 0; a < 4; ++a) {
#if GPU
#pragma unroll
#endif
      for (int b = 0; b < 4; ++b) {
        int entry = starts[nodes[a]];
        while (columns[entry] != nodes[b]) ++entry;
        const float value = scale * inner(normals[a], normals[b]);
        ATOMIC_ADD(values + entry, value);
      }
    }
  }
}
)c";

/// The patch test: the matrix must annihilate a constant field, and a linear one at the inner nodes, and must give that
/// field's exact energy.
std::vector<double> verify(const Mesh& mesh, const State& s) {
  const std::vector<float> values = s.values.to_vector();
  const auto field = [&](size_t node) { return dot(mesh.nodes[node], Vec<double, 3>{1, 2, -3}); };
  double energy = 0;
  for (size_t node = 0; node + 1 < mesh.starts.size(); ++node) {
    double row_sum = 0;
    double residual = 0;
    for (auto entry = size_t(mesh.starts[node]); entry < size_t(mesh.starts[node + 1]); ++entry) {
      const double rise = field(size_t(mesh.columns[entry])) - field(node);
      row_sum += values[entry];
      residual += values[entry] * rise;
      energy -= values[entry] * rise * rise / 2;
    }
    require_within("the sum of a row", row_sum, 0, 1e-4);
    if (is_inner(int(node), mesh.side)) require_within("the residual of a linear field", residual, 0, 1e-4);
  }
  require_within("the energy density of a linear field", energy / std::pow(mesh.side, 3), 1 + 4 + 9, 1e-4);
  return samples_of(values);
}

Match prepare(void (*run_ours)(const State&), const Device& device, Baseline& baseline, bool quick) {
  if (run_ours == assemble_exactly && !device.info().atomics64) return {};
  const auto mesh = std::make_shared<const Mesh>(make_mesh(size_for(device, quick, 96, 32, 6)));
  const State ours(*mesh, device);
  Versions versions(device, {[=] { run_ours(ours); }, [=] { return verify(*mesh, ours); }}, 1e-5);
  if (Twin* const twin = baseline.twin(twin_source, Math::exact)) {
    const State s(*mesh, device);
    const auto run = [clear = twin->zeroing(s.values), elements = int(mesh->elements.size()),
                      kernel = twin->kernel({"assemble"}, s.nodes, s.elements, s.starts, s.columns, s.values)] {
      clear();
      kernel(elements);
    };
    versions.add_twin(baseline, *twin, {run, [=] { return verify(*mesh, s); }});
  }
  return versions.match(4.0 * double(3 * mesh->nodes.size() + 4 * mesh->elements.size() + mesh->starts.size() +
                                     2 * mesh->columns.size()));
}

}  // namespace assembly
}  // namespace

void add_assembly(std::vector<Workload>& all) {
  all.push_back({"apps/assembly", std::bind_front(assembly::prepare, assembly::assemble_by_atomics)});
  all.push_back({"apps/assembly/exact", std::bind_front(assembly::prepare, assembly::assemble_exactly)});
}

}  // namespace isokern::bench::apps
