// Solves -div(k grad u) = f on the unit square, with u = 0 on its edge, by conjugate gradients with Jacobi's
// preconditioner. The matrix is assembled from coordinates, one face of the grid at a time.
// usage: poisson [CELLS]
#include <iostream>
#include <isokern/isokern.hpp>

namespace ik = isokern;
using Vector = ik::Array<float>;

/// Each cell gives two entries for each of its four faces. Those on the diagonal add up.
ik::sparse::Csr<float> assemble(int n) {
  const auto rows = ik::empty<int>({n, n, 4, 2}), columns = ik::empty_like(rows);
  const auto values = ik::empty<float>(rows.shape());
  ik::launch(rows.shape(), [&](const ik::Index& i) {
    const ik::Int y = i[0] + ik::select(i[2] < 2, 2 * i[2] - 1, 0), x = i[1] + ik::select(i[2] < 2, 0, 2 * i[2] - 5);
    const auto conductivity = 1 + 50 * ik::square(ik::cast<float>(i[1] + x + 2) / float(2 * n + 2));
    const auto is_neighbour = i[3] == 1, is_inside = y >= 0 && y < n && x >= 0 && x < n;
    rows[i] = ik::cast<int>(i[0] * n + i[1]);
    columns[i] = ik::cast<int>(ik::select(is_neighbour && is_inside, y * n + x, i[0] * n + i[1]));
    values[i] = ik::select(is_neighbour, ik::select(is_inside, -conductivity, 0), conductivity);
  });
  return ik::sparse::from_coo(rows, columns, values, {n * n, n * n});
}

/// The scalars stay on the device, so the host waits only to test for convergence.
Vector solve(const ik::sparse::Csr<float>& a, const Vector& b, int& iterations) {
  const Vector diagonal = a.diagonal();
  const Vector u = ik::zeros_like(b), residual = b.copy(), direction = b / diagonal;
  Vector energy = ik::dot(residual, direction);
  const float goal = 1e-12F * energy.item();
  for (iterations = 0; iterations < b.size() && (iterations % 10 != 0 || energy.item() > goal); ++iterations) {
    const Vector image = ik::matmul(a, direction);
    const Vector step = energy / ik::dot(direction, image);
    u += step * direction;
    residual -= step * image;
    const Vector next = ik::dot(residual, residual / diagonal);
    direction.assign(residual / diagonal + next / energy * direction);
    energy = next;
  }
  return u;
}

int main(int count, char** arguments) try {
  const int n = count > 1 ? std::stoi(arguments[1]) : 48;
  const auto a = assemble(n);
  // The right side is made from a known solution.
  const auto line = ik::linspace<float>(0, 1, n + 2).slice(0, 1, -1);
  const auto [x, y] = ik::meshgrid(line, line);
  const Vector known = (ik::sinpi(x) * ik::sinpi(2 * y)).reshape(-1);
  int iterations = 0;
  const float error = ik::amax(ik::abs(solve(a, ik::matmul(a, known), iterations) - known)).item();
  std::cout << a.nnz() << " entries, " << iterations << " iterations, largest error " << error << '\n';
  return error < 1e-3F ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
