#include "backends/cpu/device.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <utility>

#include "backends/common/host_backend.hpp"
#include "backends/common/shared_library.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/dialect.hpp"
#include "backends/cpu/processor.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "core/ir/dump.hpp"
#include "core/support/float_mode.hpp"

namespace isokern::cpu {
namespace {

/// The least work to hand to another thread: about a microsecond when vectorised, which is what the hand-over costs.
constexpr int64_t operations_per_grain = 1 << 16;

class CpuProgram final : public detail::Program {
 public:
  CpuProgram(const ir::Kernel& kernel, const std::string& image, ThreadPool& pool)
      : library_(detail::load_library(image)),
        function_(library_->function<ThreadPool::Function>(kernel.name.c_str())),
        // The grain is a power of two, so that each piece of the range holds whole vectors and cache lines.
        grain_(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(operations_per_grain / kernel.cost)))),
        workspace_bytes_(static_cast<size_t>(codegen::workspace_bytes(kernel))),
        pool_(pool) {}

  void run(detail::Stream& /*stream*/, const detail::Launch& launch) override {
    const detail::IeeeFloatMode mode;
    pool_.run({function_, launch.words.data(), launch.count, grain_, workspace_bytes_});
  }

 private:
  std::unique_ptr<detail::SharedLibrary> library_;
  ThreadPool::Function* function_;
  int64_t grain_;
  size_t workspace_bytes_;
  ThreadPool& pool_;
};

class CpuBackend final : public detail::HostBackend {
 public:
  explicit CpuBackend(int threads) : pool_(threads) {}

  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel, const std::stop_token& stop) override {
    const detail::Source source = translate(kernel);
    detail::dump(kernel, source.suffix, source.code);
    std::string image = cpu::compile(source.code, source.options, stop);
    std::unique_ptr<detail::Program> program = load(kernel, image);
    program->code = std::move(image);
    return program;
  }

  std::unique_ptr<detail::Program> load(const ir::Kernel& kernel, const std::string& code) override {
    return std::make_unique<CpuProgram>(kernel, code, pool_);
  }

  bool compiles_in_background() override { return !toolchain().empty(); }

  std::string toolchain() override {
    try {
      return fmt::format("{}\n{}\n{}", detail::stamp_of(find_compiler()), fmt::join(kernel_options(), " "),
                         this_processor().features);
    } catch (const DeviceError&) {
      return "";
    }
  }

  detail::Source translate(const ir::Kernel& kernel) override {
    return {".c", codegen::print_c(kernel, dialect), kernel_options()};
  }

 private:
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<detail::Backend> open(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace isokern::cpu
