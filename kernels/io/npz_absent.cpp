// What a build without libzip has in place of npz.cpp.
#include <isokern/npz.hpp>

#include "core/support/fail.hpp"

namespace isokern {
namespace {

[[noreturn]] void fail_without_zip(const char* operation, Location where) {
  detail::fail<FileError>(
      where, "{}: this isokern was built without libzip; install that and build again, or use .npy files", operation);
}

}  // namespace

void save_npz(const detail::Path& /*path*/, const std::vector<NamedArray>& /*arrays*/, Compression /*compression*/,
              Location where) {
  fail_without_zip("save_npz", where);
}

Npz::Npz(const std::string& /*path*/, int64_t /*max_bytes*/, Location where) { fail_without_zip("load_npz", where); }

// No Npz exists to call these on.
const std::vector<std::string>& Npz::names() const { detail::bug("an Npz exists"); }
bool Npz::contains(const std::string& /*name*/) const { detail::bug("an Npz exists"); }
detail::ViewPtr Npz::read(const std::string& /*name*/, detail::Type /*type*/, const Device& /*device*/,
                          Location /*where*/) const {
  detail::bug("an Npz exists");
}

}  // namespace isokern
