// A plain CUDA program with one isokern kernel between two of its own, on its own memory and stream. Nothing is copied,
// and the host waits only once, at the end.
#include <cstdio>
#include <isokern/isokern.hpp>
#include <vector>

namespace ik = isokern;

__global__ void count_up(float* values, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] = i % 100;
}

__global__ void add_one(float* values, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] += 1;
}

int main() {
  constexpr int n = 1 << 24;
  float* values = nullptr;
  cudaStream_t stream = nullptr;
  if (cudaMalloc(&values, n * sizeof(float)) != cudaSuccess ||
      cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess) {
    std::puts("no CUDA device");
    return 77;
  }

  const ik::Device gpu = ik::device("cuda");
  const ik::Array<float> array = ik::wrap(values, n, gpu);
  const ik::Queue queue = ik::Queue::adopt(gpu, stream);

  count_up<<<n / 256, 256, 0, stream>>>(values, n);
  {
    const ik::UseQueue use(queue);
    ik::launch(n, [&](ik::Index i) { array[i] *= array[i]; }, {.name = "square"});
  }
  add_one<<<n / 256, 256, 0, stream>>>(values, n);

  std::vector<float> result(n);
  cudaMemcpyAsync(result.data(), values, n * sizeof(float), cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  cudaFree(values);

  int wrong = 0;
  for (int i = 0; i < n; ++i) wrong += result[i] != i % 100 * (i % 100) + 1;
  std::printf("%d wrong; isokern allocated %ld bytes\n", wrong, gpu.stats().bytes_allocated);
  return wrong == 0 && gpu.stats().bytes_allocated == 0 ? 0 : 1;
}
