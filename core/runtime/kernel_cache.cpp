#include "core/runtime/kernel_cache.hpp"

#include <algorithm>

#include "core/passes/passes.hpp"
#include "core/runtime/capabilities.hpp"
#include "core/runtime/device_state.hpp"
#include "core/runtime/dump.hpp"
#include "core/runtime/scalar_classes.hpp"
#include "core/runtime/wording.hpp"
#include "core/support/float_mode.hpp"
#include "core/support/hash.hpp"

namespace isokern::detail {
namespace {

// A kernel's first few specialisations are compiled at once. A later one waits until the general variant has spent
// about a compilation's time in its place, so that no run of odd shapes or values can cost a compilation each.
constexpr int eager_specializations = 4;
constexpr int64_t work_per_compilation = int64_t{1} << 22;
constexpr int64_t least_work_per_launch = 1024;

uint64_t hash_of(const std::vector<Node>& nodes) {
  std::array<uint64_t, 2> hashes{};  // two chains, which the processor overlaps
  for (const Node& node : nodes) {
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(node);
    hashes = {mix(hashes[0], words[0]), mix(hashes[1], words[1])};
  }
  return mix(hashes[0], mix(hashes[1], nodes.size()));
}

}  // namespace

KernelCache::Entry& KernelCache::find(const Recording& recording, const LaunchOptions& options) {
  const uint64_t hash = hash_of(recording.nodes);
  const std::scoped_lock lock(mutex_);
  const auto [first, last] = entries_.equal_range(hash);
  for (auto known = first; known != last; ++known) {
    if (known->second->identity.matches(recording, options)) return *known->second;
  }

  ir::Kernel traced = decode(recording.nodes);
  traced.name = identifier(options.name);
  ir::verify(traced);
  ir::check_groups(traced, recording.sites);

  auto entry = std::make_unique<Entry>();
  entry->identity = {recording.nodes, std::string(options.name), options.math};
  entry->kernel = ir::expand(std::move(traced), options.math == Math::fast, device_.target());
  require_capabilities(entry->kernel, device_);
  entry->routes = ir::find_routes(entry->kernel);
  entry->scalars = first_scalar_classes(recording);
  return *entries_.emplace(hash, std::move(entry))->second;
}

KernelCache::Specialization& KernelCache::specialization(Entry& entry, const Recording& recording,
                                                         const ir::Layout& layout) {
  if (widen_scalar_classes(entry.scalars, recording.scalars)) entry.specializations.clear();
  const auto known = std::ranges::find(entry.specializations, layout, &Specialization::layout);
  return known != entry.specializations.end() ? *known : entry.specializations.emplace_back(Specialization{layout});
}

KernelCache::Choice KernelCache::choose(const Recording& recording, const Shape& shape, const LaunchOptions& options,
                                        Plan& plan) {
  Entry& entry = find(recording, options);
  const Request request{shape, recording, entry.kernel, entry.routes, device_.target()};
  const bool interpreted = request.target.model == ir::Target::Model::interpreter;
  const bool specializes = !interpreted && options.specialize != Specialize::never;

  const std::scoped_lock lock(entry.mutex);
  if (specializes) {
    plan.specialize(request);
    Specialization& special = specialization(entry, recording, plan.layout);
    if (special.variant != nullptr) return {special.variant, false};

    special.work +=
        std::clamp(shape.size() * std::max(entry.kernel.group_size, 1), least_work_per_launch, work_per_compilation);
    if (options.specialize == Specialize::always || entry.compiled_specializations < eager_specializations ||
        special.work >= work_per_compilation) {
      const Choice choice = build(entry, plan.layout, entry.scalars);
      special.variant = choice.variant;
      entry.compiled_specializations += choice.compiled ? 1 : 0;
      return choice;
    }
  }

  if (!interpreted) plan.generalize(request);
  if (entry.general != nullptr) return {entry.general, false, specializes};
  const Choice choice = build(entry, plan.layout, std::vector<ir::ScalarClass>(entry.scalars.size()));
  entry.general = choice.variant;
  return {choice.variant, choice.compiled, specializes};
}

KernelCache::Choice KernelCache::build(Entry& entry, const ir::Layout& layout, std::vector<ir::ScalarClass> scalars) {
  const IeeeFloatMode mode;  // compilers fold constants with the host's arithmetic
  const ir::Target& target = device_.target();
  const bool interpreted = target.model == ir::Target::Model::interpreter;
  ir::Kernel kernel = interpreted ? entry.kernel : ir::lower(entry.kernel, entry.routes, layout, scalars, target);
  const std::string text = ir::print(kernel);
  std::unique_lock table_lock(mutex_);
  SharedProgram& shared = programs_[text];
  table_lock.unlock();

  const std::scoped_lock lock(shared.mutex);
  const bool compiled = shared.program == nullptr;
  if (compiled) {
    dump(kernel, ".ir", text);
    shared.program = device_.backend().compile(kernel);
    device_.count_compilation();
  }
  kernel.code = {};
  return {&entry.variants.emplace_back(
              Variant{&entry.identity, std::move(scalars), std::move(kernel), shared.program.get()}),
          compiled};
}

}  // namespace isokern::detail
