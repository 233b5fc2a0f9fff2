// Finite-element assembly of the Laplacian on a mesh of linear tetrahedra. Each item computes one element's 4 by 4
// matrix, searches the rows of a CSR matrix for its entries, and adds them with atomics.
#include <memory>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace assembly {

struct Mesh {
  int side;                   // of the cube that it fills
  std::vector<float> nodes;   // three coordinates each
  std::vector<int> elements;  // four nodes each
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
    for (const int coordinate : at)
      mesh.nodes.push_back(float(coordinate) + (is_inner(node, side) ? draws.between(-0.1F, 0.1F) : 0));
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
      mesh.elements.insert(mesh.elements.end(),
                           {node, node + path[0], node + path[0] + path[1], node + path[0] + path[1] + path[2]});
    } while (std::ranges::next_permutation(path).found);
  }
  return mesh;
}

struct State {
  State(const Mesh& mesh, const Device& device)
      : nodes(array(mesh.nodes, {mesh.nodes.size() / 3, 3}, device)),
        elements(array(mesh.elements, {mesh.elements.size() / 4, 4}, device)),
        starts(array(mesh.starts, device)),
        columns(array(mesh.columns, device)),
        values(zeros<float>(columns.shape(), device)) {}

  Array<float> nodes;
  Array<int> elements, starts, columns;
  Array<float> values;
};

void assemble(const State& s) {
  using Vector = std::array<Val<float>, 3>;
  const auto inner = [](const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; };
  const auto cross = [](const Vector& a, const Vector& b) {
    return Vector{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
  };
  s.values.fill(0);
  launch(s.elements.shape()[0], [&](const Index& i) {
    const std::array<Val<int>, 4> nodes{s.elements(i, 0), s.elements(i, 1), s.elements(i, 2), s.elements(i, 3)};
    std::array<Vector, 3> edges;
    for (size_t k = 0; k < 3; ++k) {
      for (size_t d = 0; d < 3; ++d) edges[k][d] = s.nodes(nodes[k + 1], d) - s.nodes(nodes[0], d);
    }
    // The gradients of the shape functions, times six times the volume.
    std::array<Vector, 4> normals{Vector{}, cross(edges[1], edges[2]), cross(edges[2], edges[0]),
                                  cross(edges[0], edges[1])};
    for (size_t d = 0; d < 3; ++d) normals[0][d] = -(normals[1][d] + normals[2][d] + normals[3][d]);
    const Val<float> scale = 1.0F / (6.0F * abs(inner(edges[0], normals[1])));
    for (size_t a = 0; a < 4; ++a) {
      for (size_t b = 0; b < 4; ++b) {
        Val<int> entry = s.starts[nodes[a]];
        while_([&] { return s.columns[entry] != nodes[b]; }, [&] { entry += 1; });
        atomic_add(s.values[entry], scale * inner(normals[a], normals[b]));
      }
    }
  });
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
  const auto field = [&](size_t node) {
    return mesh.nodes[3 * node] + 2.0 * mesh.nodes[3 * node + 1] - 3.0 * mesh.nodes[3 * node + 2];
  };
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

Match prepare(const Device& device, Baseline& baseline, bool quick) {
  const auto mesh = std::make_shared<const Mesh>(make_mesh(size_for(device, quick, 96, 32, 6)));
  const State ours(*mesh, device);
  Versions versions(device, {[=] { assemble(ours); }, [=] { return verify(*mesh, ours); }}, 1e-5);
  if (Twin* const twin = baseline.twin(twin_source, Math::exact)) {
    const State s(*mesh, device);
    const auto run = [clear = twin->zeroing(s.values), elements = int(mesh->elements.size() / 4),
                      kernel = twin->kernel({"assemble"}, s.nodes, s.elements, s.starts, s.columns, s.values)] {
      clear();
      kernel(elements);
    };
    versions.add_twin(baseline, *twin, {run, [=] { return verify(*mesh, s); }});
  }
  return versions.match(
      4.0 * double(mesh->nodes.size() + mesh->elements.size() + mesh->starts.size() + 2 * mesh->columns.size()));
}

}  // namespace assembly
}  // namespace

void add_assembly(std::vector<Workload>& all) { all.push_back({"apps/assembly", assembly::prepare}); }

}  // namespace isokern::bench::apps
