// Solves the equation of Korteweg and de Vries, u_t + 6 u u_x + u_xxx = 0, on a periodic line, with Fourier transforms
// in space. The stiff third derivative is integrated exactly, and the rest by Runge and Kutta's classical method. A
// soliton must travel at its speed, and keep its shape.
#include <iostream>
#include <isokern/isokern.hpp>
#include <numbers>

namespace ik = isokern;
using Spectrum = ik::Array<std::complex<float>>;

int main() try {
  constexpr int n = 240, steps = 400;
  constexpr float length = 40, speed = 2, dt = 0.005F;
  const auto x = ik::linspace<float>(-length / 2, length / 2, n, ik::Endpoint::no);
  const auto soliton = [&](float centre) {
    return speed / 2 / ik::square(ik::cosh(std::sqrt(speed) / 2 * (x - centre)));
  };

  const ik::Array<float> k = ik::fft::rfftfreq<float>(n, length / n / (2 * std::numbers::pi));
  const Spectrum half_step = ik::polar(1.0F, k * k * k * (dt / 2)), derivative = ik::make_complex(0.0F, -3 * dt * k);
  const auto change = [&](const auto& v) -> Spectrum {
    return derivative * ik::fft::rfft(ik::square(ik::fft::irfft(v, n)));
  };

  Spectrum v = ik::fft::rfft(soliton(-2));
  for (int step = 0; step < steps; ++step) {
    const Spectrum a = change(v);
    const Spectrum b = change(half_step * (v + a / 2));
    const Spectrum c = change(half_step * v + b / 2);
    const Spectrum d = change(half_step * (half_step * v + c));
    v = half_step * (half_step * (v + a / 6) + (b + c) / 3) + d / 6;
  }
  const float error = ik::amax(ik::abs(ik::fft::irfft(v, n) - soliton(-2 + speed * steps * dt))).item();
  std::cout << "largest error " << error << '\n';
  return error < 1e-3F ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
