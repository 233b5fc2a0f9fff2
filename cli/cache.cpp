// `isokern cache info` and `isokern cache clear`.
#include "cli/commands.hpp"
#include "core/runtime/store/disk_cache.hpp"
#include "core/support/fail.hpp"

namespace isokern::cli {
namespace {

double in_mebibytes(uint64_t bytes) { return static_cast<double>(bytes) / 0x1p20; }

}  // namespace

int show_cache() {
  const detail::DiskCache cache(false);
  const detail::DiskCache::Usage usage = cache.usage();
  fmt::print("folder   {}\nentries  {}\nsize     {:.1f} of {:.1f} MiB\n", cache.path().empty() ? "none" : cache.path(),
             usage.entries, in_mebibytes(usage.bytes), in_mebibytes(cache.capacity()));
  if (!cache.problem().empty()) fmt::print("not used: {}\n", cache.problem());
  return exit_ok;
}

int clear_cache() {
  const detail::DiskCache cache(false);
  const detail::DiskCache::Usage before = cache.usage();
  if (const uint64_t left = cache.clear().entries; left > 0)
    detail::fail<FileError>("cannot remove {} of the entries in {}; check the permissions", left, cache.path());
  fmt::print("removed {} {}, {:.1f} MiB\n", before.entries, before.entries == 1 ? "entry" : "entries",
             in_mebibytes(before.bytes));
  return exit_ok;
}

}  // namespace isokern::cli
