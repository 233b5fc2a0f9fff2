// Two kernels whose items loop for different times: the Mandelbrot set, and ray marching through a field of spheres.
#include "backends/common/command.hpp"
#include "backends/common/shared_library.hpp"
#include "backends/cpu/compiler.hpp"
#include "bench/apps/apps.hpp"
#include "core/support/file.hpp"
#include "core/support/scratch.hpp"

namespace isokern::bench::apps {
namespace {
namespace divergent {

constexpr int max_steps = 256;

// Each gives the steps that the point (u, v) of the unit square takes. `repeat(goes_on, step)` is a while loop.

template <class Real, class Count, class Repeat>
Count mandelbrot(const Real& u, const Real& v, const Repeat& repeat) {
  const Real re = 3.0F * u - 2.0F, im = 2.0F * v - 1.0F;
  Real x = 0, y = 0;
  Count steps = 0;
  repeat([&] { return steps < max_steps && x * x + y * y <= 4.0F; },
         [&] {
           const Real next = x * x - y * y + re;
           y = 2.0F * x * y + im;
           x = next;
           steps += 1;
         });
  return steps;
}

template <class Real, class Count, class Repeat>
Count march(const Real& u, const Real& v, const Repeat& repeat) {
  using std::floor;
  const Real scale = 1.0F / sqrt(u * u + v * v + 1.0F);
  Real along = 0, gap = 1;
  Count steps = 0;
  repeat([&] { return steps < max_steps && gap > 0.001F && along < 40.0F; },
         [&] {
           const Real x = along * scale * u, y = along * scale * v, z = along * scale;
           const Real dx = x - floor(x) - 0.5F, dy = y - floor(y) - 0.5F, dz = z - floor(z) - 0.5F;
           gap = sqrt(dx * dx + dy * dy + dz * dz) - 0.15F;
           along += gap;
           steps += 1;
         });
  return steps;
}

// The bodies of `int steps_at(float u, float v)`, in what C, CUDA and ISPC have in common.
constexpr const char* mandelbrot_source = R"c({
  const float re = 3.0f * u - 2.0f, im = 2.0f * v - 1.0f;
  float x = 0, y = 0;
  int steps = 0;
  for (; steps < 256 && x * x + y * y <= 4.0f; ++steps) {
    const float next = x * x - y * y + re;
    y = 2.0f * x * y + im;
    x = next;
  }
  return steps;
})c";

constexpr const char* march_source = R"c({
  const float scale = 1.0f / sqrtf(u * u + v * v + 1.0f);
  float along = 0, gap = 1;
  int steps = 0;
  for (; steps < 256 && gap > 0.001f && along < 40.0f; ++steps) {
    const float x = along * scale * u, y = along * scale * v, z = along * scale;
    const float dx = x - floorf(x) - 0.5f, dy = y - floorf(y) - 0.5f, dz = z - floorf(z) - 0.5f;
    gap = sqrtf(dx * dx + dy * dy + dz * dz) - 0.15f;
    along += gap;
  }
  return steps;
})c";

constexpr const char* twin_kernel = R"c(
KERNEL(draw, int side, int* __restrict__ steps) {
#if GPU
  EACH(i) steps[i] = steps_at((float)(i % side) / side, (float)(i / side) / side);
#else
  OMP(parallel for schedule(dynamic) num_threads(THREADS))
  for (int y = 0; y < side; ++y)
    for (int x = 0; x < side; ++x) steps[y * side + x] = steps_at((float)x / side, (float)y / side);
#endif
}
)c";

constexpr const char* ispc_row = R"c(
export void draw_row(uniform int side, uniform int y, uniform int steps[]) {
  foreach (x = 0 ... side) steps[y * side + x] = steps_at((float)x / side, (float)y / side);
}
)c";

constexpr const char* ispc_rows = R"c(void draw_row(int side, int y, int* steps);
void draw(int threads, int side, int* steps) {
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int y = 0; y < side; ++y) draw_row(side, y, steps);
}
)c";

using Draw = void(int threads, int side, int* steps);

/// The picture by ISPC, with its default target. Null if it is not on the PATH.
Draw* compile_with_ispc(const char* body) {
  const detail::ScratchFolder folder;
  const std::string source = folder.file("row.ispc");
  const std::string object = folder.file("row.o");
  if (io::write_file(
          source,
          std::string("#define sqrtf sqrt\n#define floorf floor\nstatic inline int steps_at(float u, float v) ") +
              body + ispc_row))
    return nullptr;
  const detail::Ending ending =
      detail::run_command({"ispc", "-O2", "--pic", source, "-o", object}, folder.file("log"), std::chrono::minutes(1));
  if (ending.start_error != 0 || ending.status != 0) return nullptr;
  // OpenMP's threads outlive the call, so the library stays loaded.
  return detail::load_library(cpu::compile(ispc_rows, {"-O2", "-fopenmp", object})).release()->function<Draw>("draw");
}

/// A twin may fuse products into sums, which changes the steps of a few points.
std::vector<double> verify(bool marches, const Array<int>& picture) {
  const std::vector<int> steps = picture.to_vector();
  const auto side = static_cast<size_t>(picture.shape()[0]);
  const auto repeat = [](const auto& goes_on, const auto& step) {
    while (goes_on()) step();
  };
  const std::vector<size_t> positions = sample_positions(steps.size(), 2000);
  const auto differs = [&](size_t k) {
    const size_t row = k / side;
    const float u = float(k % side) / float(side), v = float(row) / float(side);
    return steps[k] != (marches ? march<float, int>(u, v, repeat) : mandelbrot<float, int>(u, v, repeat));
  };
  require_within("the share of points that differ from the host's",
                 double(std::ranges::count_if(positions, differs)) / double(positions.size()), 0, 0.03);
  return {};
}

Match prepare(bool marches, bool beside_ispc, const Device& device, Baseline& baseline, bool quick) {
  const int side = size_for(device, quick, 4096, 768, 64);
  const Array<int> ours = zeros<int>({side, side}, device);
  const auto run = [=] {
    launch(ours.shape(), [&](const Index& i) {
      const auto repeat = [](const auto& goes_on, const auto& step) { while_(goes_on, step); };
      const Val<float> u = cast<float>(i[1]) / float(side), v = cast<float>(i[0]) / float(side);
      ours[i] = marches ? march<Val<float>, Val<int>>(u, v, repeat) : mandelbrot<Val<float>, Val<int>>(u, v, repeat);
    });
  };
  Versions versions(device, {run, [=] { return verify(marches, ours); }}, 0);
  const char* const body = marches ? march_source : mandelbrot_source;
  const Array<int> theirs = zeros_like(ours);
  const auto check = [=] { return verify(marches, theirs); };
  if (beside_ispc) {
    Draw* const draw = device.info().backend == "cpu" ? compile_with_ispc(body) : nullptr;
    Match match = versions.match(4.0 * side * side);
    match.runs_alone = false;
    if (draw == nullptr) return match;
    match.rivals.push_back({"ISPC",
                            repeated([=, steps = theirs.data()] { draw(device.info().compute_units, side, steps); }),
                            match.ours.out, check});
    return match;
  }
  if (Twin* const twin =
          baseline.twin(std::string("FUNCTION int steps_at(float u, float v) ") + body + twin_kernel, Math::exact))
    versions.add_twin(baseline, *twin,
                      {[=, draw = twin->kernel({"draw"}, side, theirs)] { draw(side * side); }, check});
  return versions.match(4.0 * side * side);
}

}  // namespace divergent
}  // namespace

void add_divergent(std::vector<Workload>& all) {
  for (const bool marches : {false, true}) {
    const std::string name = marches ? "divergent/ray-marching" : "divergent/mandelbrot";
    all.push_back({name, std::bind_front(divergent::prepare, marches, false)});
    all.push_back({name + "/ispc", std::bind_front(divergent::prepare, marches, true)});
  }
}

}  // namespace isokern::bench::apps
