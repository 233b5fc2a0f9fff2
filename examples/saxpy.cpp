#include <iostream>
#include <isokern/isokern.hpp>

namespace ik = isokern;

void saxpy(float a, const ik::Array<float>& x, const ik::Array<float>& y) {
  ik::launch(y.shape(), [&](ik::Index i) { y[i] = a * x[i] + y[i]; });  // any rank, any strides, any device
}

int main() {
  const auto x = ik::arange<float>(1, 5).reshape({2, 2});
  const auto y = ik::array<float>({2, 4, 3, 5}, {2, 2});
  saxpy(10, x.transpose(), y);
  for (const float value : y.to_vector()) std::cout << value << ' ';
  std::cout << "on " << y.device().name() << '\n';
}
