#include "backends/cpu/device.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "backends/codegen/workspace.hpp"
#include "backends/common/host_backend.hpp"
#include "backends/common/shared_library.hpp"
#include "backends/cpu/generator.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/llvm/object.hpp"
#include "core/compiler/vectorize/vectorize.hpp"
#include "core/ir/dump.hpp"
#include "core/platform/float_mode.hpp"
#include "core/platform/matrix_unit.hpp"
#include "core/profile/profile.hpp"

namespace isokern::cpu {
namespace {

/// The least work to hand to another thread: about a microsecond when vectorised, which is what the hand-over costs.
constexpr int64_t operations_per_grain = 1 << 16;

class CpuProgram final : public detail::Program {
 public:
  CpuProgram(const ir::Kernel& kernel, const std::string& image, ThreadPool& pool)
      // The grain is a power of two, so that each piece of the range holds whole vectors and cache lines.
      : grain_(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(operations_per_grain / kernel.cost)))),
        workspace_bytes_(static_cast<size_t>(codegen::lay_out_workspace(kernel).bytes)),
        flushes_(!kernel.private_copies.empty()),
        pool_(pool) {
    if (!llvm::LoadedObject::is_object(image)) {
      library_ = detail::load_library(image);
      function_ = library_->function<ThreadPool::Function>(kernel.name.c_str());
      return;
    }
    object_.emplace(image, kernel.name);
    function_ = reinterpret_cast<ThreadPool::Function*>(object_->function());
    for (const InstructionSet& set : platform::family().instruction_sets) {
      if (set.name != object_->source_name()) continue;
      if (profile::is_recording) vectors_ = ir::describe_vectors(vectorize(kernel, set.vectors));
      if (kernel.schedule.kind == ir::Schedule::Kind::row_loops) lanes_ = set.vectors.bytes / 4;
    }
  }

  void run(detail::Stream& /*stream*/, const detail::Launch& launch) override {
    const detail::IeeeFloatMode mode;
    // A piece should fill a vector, unless threads would then go idle.
    const auto share = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(launch.count / pool_.size())));
    pool_.run({function_, launch.words.data(), launch.count, std::max(grain_, std::min(lanes_, share)),
               workspace_bytes_, &pace_, flushes_});
  }

  [[nodiscard]] detail::Resources resources() const override { return {.vectors = vectors_}; }

 private:
  std::unique_ptr<detail::SharedLibrary> library_;
  std::optional<llvm::LoadedObject> object_;
  ThreadPool::Function* function_;
  int64_t grain_;
  int64_t lanes_ = 1;
  size_t workspace_bytes_;
  bool flushes_;
  std::atomic<float> pace_ = 1;  // as in ThreadPool::Job
  ThreadPool& pool_;
  std::string vectors_ = "scalar";
};

class PanelProgram final : public detail::Program {
 public:
  PanelProgram(platform::PanelFunction* function, ThreadPool& pool) : function_(function), pool_(pool) {}

  void run(detail::Stream& /*stream*/, const detail::Launch& launch) override {
    pool_.run({.function = function_, .words = launch.words.data(), .count = launch.count, .grain = 1, .pace = &pace_});
  }

 private:
  platform::PanelFunction* function_;
  ThreadPool& pool_;
  std::atomic<float> pace_ = 1;
};

/// Shares each long copy among the threads, as a launch over the same array would be shared. So the pages that a copy
/// touches first are near the thread that will use them.
class CpuStream final : public detail::HostStream {
 public:
  explicit CpuStream(ThreadPool& pool) : pool_(pool) {}

 private:
  void copy_bytes(void* target, const void* source, size_t bytes) override {
    constexpr int64_t grain = 64 << 10;
    const std::array words{std::bit_cast<uint64_t>(target), std::bit_cast<uint64_t>(source)};
    const auto piece = [](const uint64_t* addresses, int64_t begin, int64_t end, void* /*workspace*/) {
      std::memcpy(std::bit_cast<char*>(addresses[0]) + begin, std::bit_cast<const char*>(addresses[1]) + begin,
                  static_cast<size_t>(end - begin));
    };
    pool_.run({.function = piece,
               .words = words.data(),
               .count = static_cast<int64_t>(bytes),
               .grain = grain,
               .pace = &pace_});
  }

  ThreadPool& pool_;
  std::atomic<float> pace_ = 1;  // of a byte
};

class CpuBackend final : public detail::HostBackend {
 public:
  explicit CpuBackend(int threads) : pool_(threads) {}

  std::unique_ptr<detail::Stream> create_stream() override { return std::make_unique<CpuStream>(pool_); }

  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel, const std::stop_token& stop) override {
    const Generator generator = Generator::find();
    const detail::Source source = generator.translate(kernel, set_);
    detail::dump(kernel, source.suffix, source.code);
    std::string image = generator.compile(source.code, set_, stop);
    detail::dump(kernel, llvm::LoadedObject::is_object(image) ? ".o" : ".so", image);
    std::unique_ptr<detail::Program> program = load(kernel, image);
    program->code = std::move(image);
    return program;
  }

  std::unique_ptr<detail::Program> load(const ir::Kernel& kernel, const std::string& code) override {
    return std::make_unique<CpuProgram>(kernel, code, pool_);
  }

  std::shared_ptr<detail::Program> panel_product() override {
    platform::PanelFunction* const function = platform::find_panel_product();
    return function != nullptr ? std::make_shared<PanelProgram>(function, pool_) : nullptr;
  }

  bool compiles_in_background() override { return !toolchain().empty(); }

  std::string toolchain() override {
    try {
      return fmt::format("{}\n{}", detail::stamp_of(Generator::find().path()), set_.name);
    } catch (const DeviceError&) {
      return "";
    }
  }

  detail::Source translate(const ir::Kernel& kernel) override { return Generator::find().translate(kernel, set_); }

 private:
  const InstructionSet& set_ = *platform::this_processor().instruction_set;
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<detail::Backend> open(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace isokern::cpu
