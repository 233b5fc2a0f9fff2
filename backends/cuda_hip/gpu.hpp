#pragma once

#include <functional>

#include "backends/cuda_hip/compiler.hpp"

namespace isokern::cuda_hip {

/// One open GPU of either vendor.
struct Gpu {
  const Api& api;
  uintptr_t context;  // for Api::make_current
  void* native_context;
  const char* source_suffix;
  std::function<std::string(const std::string& source, Arithmetic arithmetic)> compile;
  std::function<std::vector<std::string>()> exact_options;
  /// Identifies the compiler, for Backend::toolchain.
  std::function<std::string()> toolchain;

  /// Makes the GPU current until the end of the scope, and then restores the caller's current one.
  class Use {
   public:
    explicit Use(const Gpu& gpu) : gpu_(gpu), previous_(gpu.api.make_current(gpu.context)) {}
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      if (previous_ != gpu_.context) gpu_.api.make_current(previous_);
    }

   private:
    const Gpu& gpu_;
    uintptr_t previous_;
  };

  /// Takes ownership of a driver's object. It is released with this GPU current, whichever thread drops it.
  [[nodiscard]] std::shared_ptr<void> own(void* object, int (*release)(void*)) const {
    return {object, [this, release](void* last) {
              const Use use(*this);
              release(last);
            }};
  }

  [[nodiscard]] Owned load(const std::string& image) const {
    const Use use(*this);
    void* module = nullptr;
    api.check(api.load_module(&module, image.data()), "loading a kernel");
    return {module, api.unload_module};
  }

  [[nodiscard]] void* find(const Owned& module, const std::string& name) const {
    const Use use(*this);
    void* function = nullptr;
    api.check(api.find_function(&function, module.get(), name.c_str()), "loading a kernel");
    return function;
  }
};

}  // namespace isokern::cuda_hip
