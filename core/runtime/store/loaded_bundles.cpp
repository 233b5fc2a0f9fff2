#include "core/runtime/store/loaded_bundles.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <isokern/device.hpp>
#include <mutex>

#include "core/runtime/store/settings.hpp"
#include "core/support/container.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern {
namespace detail {
namespace {

struct BundleRegistry {
  std::mutex mutex;
  std::deque<LoadedBundle> bundles;
  std::atomic<size_t> count = 0;
};

BundleRegistry& registry() {
  static auto& only = *new BundleRegistry;  // static constructors load, and static destructors launch
  return only;
}

template <class Read>
void load(const std::string& name, const Read& read) {
  // The bundle that a workload asks for may be the very one that is being made.
  if (!precompiled_target().empty()) return;
  LoadedBundle loaded{name, {}, {}};
  try {
    loaded.bundle = read();
    if (loaded.bundle.release != release()) {
      loaded.refusal = fmt::format("it is from isokern {:.40}, and this is {}; run `isokern precompile` again",
                                   loaded.bundle.release, release());
      loaded.bundle.sections.clear();
    }
  } catch (const io::OtherVersion& error) {
    loaded.refusal = error.what();
  } catch (const FileError& error) {
    fail<FileError>("{}: {}", name, error.what());
  }
  if (!loaded.refusal.empty()) notice(fmt::format("{} is passed over: {}", name, loaded.refusal));

  const std::scoped_lock lock(registry().mutex);
  std::deque<LoadedBundle>& all = registry().bundles;
  if (std::ranges::find(all, loaded.bundle, &LoadedBundle::bundle) != all.end()) return;
  all.push_back(std::move(loaded));
  registry().count = all.size();
}

void load_file(const std::string& path) {
  load("the bundle " + path, [&] { return read_ikb(path); });
}

}  // namespace

size_t count_bundles() {
  [[maybe_unused]] static const bool has_read_setting = [] {
    const std::string path = path_setting("ISOKERN_BUNDLE");
    try {
      if (!path.empty()) load_file(path);
    } catch (const FileError& error) {
      fail<FileError>("ISOKERN_BUNDLE: {}", error.what());
    }
    return true;
  }();
  return registry().count;
}

const LoadedBundle& loaded_bundle(size_t number) {
  const std::scoped_lock lock(registry().mutex);
  return registry().bundles[number];
}

}  // namespace detail

void load_bundle(const detail::Path& path, Location where) {
  detail::at_line(where, "load_bundle", [&] { detail::load_file(path.text); });
}

void load_bundle(std::span<const std::byte> bytes, Location where) {
  detail::at_line(where, "load_bundle", [&] {
    detail::load("the bundle loaded at " + detail::to_string(where), [&] {
      return detail::from_ikb({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    });
  });
}

}  // namespace isokern
