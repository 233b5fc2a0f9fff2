#include "core/runtime/variants/collector.hpp"

#include <deque>
#include <set>

#include "core/device/device_state.hpp"
#include "core/ir/kernel.hpp"
#include "core/ir/log_format.hpp"
#include "core/platform/float_mode.hpp"
#include "core/runtime/queues/report_log.hpp"
#include "core/runtime/store/bundle.hpp"
#include "core/runtime/store/settings.hpp"
#include "core/runtime/variants/plan.hpp"
#include "core/runtime/variants/scalar_classes.hpp"
#include "core/runtime/variants/variant_table.hpp"
#include "core/support/container.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

/// Lowers the variants that a bundle holds for each launch, for one of Precompiler::lowerings.
class BundleLowering {
 public:
  using Take = std::function<void(const ir::Kernel&, const char* variant)>;

  BundleLowering(const std::string& target, const DeviceInfo& info, const ir::Target& lowering)
      : device_(target, {info, lowering, {}}), table_(device_) {}

  /// Calls `take` with each variant of the launch that has not been lowered before. Those are the general variants and,
  /// unless the launch's options rule them out, the variant for its layout key, the same with its floats compiled
  /// in if that may pay, the same with no integer compiled in, and the one for any size.
  void lower(const Recording& recording, const Shape& shape, const LaunchOptions& options, const Take& take) {
    const std::shared_ptr<KernelEntry> entry = table_.find(recording, options);
    KernelEntry::Lock lock(entry->mutex);
    Recording with_log;
    Plan plan;
    const auto request_for = [&](const KernelForm& form) {
      with_log = recording;
      // The device is never opened, so its log is only a shape.
      if (form.expanded.kernel.reports)
        attach_log(with_log, make_view({.item_size = 4, .shape = ir::log::size, .strides = {1}}), 1);
      return Request{shape, with_log, form.expanded.kernel, form.patterns, device_.target()};
    };
    const auto give = [&](const KernelForm& form, const ir::LayoutKey& layout, std::vector<ir::ScalarClass> scalars,
                          const char* variant) {
      scalars.resize(with_log.scalars.size());
      take(entry->lower(form, layout, std::move(scalars)), variant);
    };

    for (const bool has_guards : {false, entry->checks(options)}) {
      const KernelForm& form = entry->form(entry->general_guards(has_guards), lock);
      if (!generals_.insert(&form).second) continue;
      plan.generalize(request_for(form));
      give(form, plan.layout, {}, ir::has_checks(form.guards) ? "checked" : "general");
    }
    if (options.specialize == Specialize::never) return;

    KernelForm& form = entry->form(entry->prove(shape, recording, options)->guards, lock);
    plan.specialize(request_for(form));
    const std::shared_ptr<Specialization> special = entry->specialization(form, plan.layout, with_log);
    if (!specializations_.insert(special).second) return;
    give(form, plan.layout, special->scalars, "seen");
    entry->floats.observe(recording.scalars);
    if (entry->floats.may_pay()) give(form, plan.layout, entry->floats.added_to(special->scalars), "seen floats");
    give(form, plan.layout, loosened(special->scalars), "any integers");
    if (plan.layout.size != ir::SizeClass()) give(form, plan.layout.as_small(), loosened(special->scalars), "any size");
  }

 private:
  DeviceState device_;
  VariantTable table_;  // it never evicts, since nothing reweighs it
  // What has been lowered.
  std::set<const KernelForm*> generals_;
  std::set<std::shared_ptr<Specialization>> specializations_;
};

class Collector {
 public:
  Collector(std::string target, Precompiler precompiler)
      : target_(std::move(target)), precompiler_(std::move(precompiler)), folder_(environment(folder_variable)) {
    for (const ir::Target& lowering : precompiler_.lowerings)
      lowerings_.emplace_back(target_, precompiler_.info, lowering);
  }

  void collect(const Recording& recording, const Shape& shape, const LaunchOptions& options) {
    const IeeeFloatMode mode;
    const std::scoped_lock lock(mutex_);
    for (BundleLowering& lowering : lowerings_) {
      lowering.lower(recording, shape, options, [&](const ir::Kernel& kernel, const char* variant) {
        std::string key = ir::key(kernel);
        if (written_.contains(key)) return;
        write(key, {std::string(options.name), to_string(recording.where), variant, precompiler_.translate(kernel)});
        written_.insert(std::move(key));
      });
    }
  }

 private:
  // Other processes of the workload may write the same kernel. Then either file will do.
  void write(const std::string& key, BundledKernel kernel) const {
    const std::string bytes =
        to_ikb({std::string(release()), {{target_, limits_of(precompiler_.info), {{key, std::move(kernel)}}}}});
    const std::string path = fmt::format("{}/{:016x}.ikb", folder_, io::checksum(key));
    try {
      io::OutputFile file(path, bytes.size());
      file.write(bytes);
      file.commit();
    } catch (const FileError& error) {
      fail<FileError>("{}: {}", path, error.what());
    }
  }

  std::string target_;
  Precompiler precompiler_;
  std::string folder_;
  std::mutex mutex_;
  std::deque<BundleLowering> lowerings_;
  std::set<std::string> written_;
};

}  // namespace

const Driver& driver_for(const std::string& target) {
  const std::string_view family = std::string_view(target).substr(0, target.find(':'));
  for (const Driver& driver : drivers()) {
    if (driver.precompiler != nullptr && driver.target_family == family) return driver;
  }
  fail<DeviceError>("unknown target \"{}\"; expected one like cpu, cuda:sm_90, hip:gfx942 or spirv", target);
}

DeviceDescription proxy_for(const std::string& target) {
  const Precompiler precompiler = driver_for(target).precompiler(target);
  DeviceDescription proxy = driver_for("cpu").discover().devices.at(0);
  const DeviceInfo host = std::exchange(proxy.info, precompiler.info);
  proxy.info.name = "proxy for " + target;
  proxy.info.driver = host.driver;
  proxy.info.memory_bytes = host.memory_bytes;
  proxy.info.max_allocation_bytes = host.max_allocation_bytes;
  proxy.target.matrix_units = precompiler.lowerings[0].matrix_units;
  proxy.target.proxies_shuffles = precompiler.lowerings[0].has_shuffles;
  proxy.collect = std::bind_front(&Collector::collect, std::make_shared<Collector>(target, precompiler));
  return proxy;
}

}  // namespace isokern::detail
