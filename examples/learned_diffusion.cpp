// Trains a small network to give a material's conductivity, and then calls it inside a diffusion stencil.
//
//   learned_diffusion [DEVICE]...
//
// Fails unless each device, by default every one, learns the law, and all exact ones end with the same bits.
#include <bit>
#include <cstdio>
#include <isokern/isokern.hpp>
#include <optional>
#include <vector>

namespace ik = isokern;

namespace {

using Floats = ik::Array<float>;
using Network = ik::nn::Chain<float>;
using Real = ik::Val<float>;

/// The law that the network is to learn, for temperatures from 0 to 1.
Real conductivity(const Real& temperature) { return 0.2 + 0.8 * temperature * temperature; }

/// Trains the network by gradient descent with momentum, and returns the final loss.
float train(const Network& net, int steps) {
  const Floats temperatures = ik::random::uniform<float>({64, 1}, 1);
  const Floats wanted = ik::map(conductivity, temperatures);
  const auto loss = [&](const std::vector<Floats>& parameters) {
    return ik::mean(ik::abs2(net.with_parameters(parameters)(temperatures) - wanted));
  };
  const std::vector<Floats> parameters = net.parameters();
  std::vector<Floats> velocities;
  velocities.reserve(parameters.size());
  for (const Floats& array : parameters) velocities.push_back(ik::zeros<float>(array.shape()));
  for (int step = 0; step < steps; ++step) {
    const std::vector<Floats> gradients = ik::grad(loss, parameters);
    for (size_t k = 0; k < parameters.size(); ++k) {
      velocities[k].assign(0.9 * velocities[k] - 0.1 * gradients[k]);
      parameters[k] += velocities[k];
    }
  }
  return loss(parameters).item();
}

/// Simulates a hot square that diffuses over a plate with insulated edges, and returns the final temperatures.
template <class Conductivity>
Floats diffuse(const Conductivity& conductivity_at) {
  constexpr int side = 16;
  Floats now = ik::zeros<float>({side, side});
  Floats next = ik::empty_like(now);
  now.slice(0, 5, 11).slice(1, 5, 11).fill(1);
  for (int step = 0; step < 20; ++step) {
    ik::launch(now.shape(), [&](const ik::Index& i) {
      const Real here = now[i];
      Real inflow;
      for (const auto& [down, right] : {std::pair(-1, 0), {1, 0}, {0, -1}, {0, 1}}) {
        const Real there = now(ik::clamp(i[0] + down, 0, side - 1), ik::clamp(i[1] + right, 0, side - 1));
        inflow += conductivity_at(0.5 * (here + there)) * (there - here);
      }
      next[i] = here + 0.2 * inflow;
    });
    std::swap(now, next);
  }
  return now;
}

void append_bits(std::vector<uint32_t>& bits, const Floats& array) {
  for (const float value : array.to_vector()) bits.push_back(std::bit_cast<uint32_t>(value));
}

}  // namespace

int main(int count, char** arguments) {
  std::vector<ik::Device> devices = count > 1 ? std::vector<ik::Device>() : ik::devices();
  for (int k = 1; k < count; ++k) devices.push_back(ik::device(arguments[k]));

  bool all_right = true;
  std::optional<std::vector<uint32_t>> first;
  for (const ik::Device& device : devices) {
    const ik::UseDevice use(device);
    const Network net{ik::nn::Dense<float>{ik::random::normal<float>({8, 1}, 2), ik::zeros<float>(8), ik::nn::swish},
                      ik::nn::Dense<float>{ik::zeros<float>({1, 8}), ik::zeros<float>(1)}};
    const float loss = train(net, 200);
    const Floats plate = diffuse([&](const Real& temperature) { return net({temperature})[0]; });
    const float error = ik::amax(ik::abs(plate - diffuse(conductivity))).item();

    std::vector<uint32_t> bits;
    for (const Floats& array : net.parameters()) append_bits(bits, array);
    append_bits(bits, plate);
    if (device.info().exact && !first) first = bits;
    const bool right = loss < 1e-3F && error < 0.02F && (!device.info().exact || bits == first);
    std::printf("%-10s loss %.3e (%a), plate within %.4f of the true law's  %s\n", device.id().c_str(), loss, loss,
                error, right ? "verified" : "WRONG");
    all_right = all_right && right;
  }
  return all_right ? 0 : 1;
}
