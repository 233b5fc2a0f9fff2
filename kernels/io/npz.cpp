// .npz files, through libzip. Arrays pass through a small buffer on the host, as those of .npy files do.
#include <fmt/ranges.h>
#include <unistd.h>
#include <zip.h>

#include <isokern/npz.hpp>
#include <list>
#include <map>
#include <mutex>

#include "core/support/file.hpp"
#include "kernels/io/npy.hpp"

namespace isokern {
namespace {

using detail::fail;
using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

constexpr std::string_view member_suffix = ".npy";

struct ZipError : zip_error_t {
  ZipError() : zip_error_t{} { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

/// A source of libzip's. An exception cannot pass through that library, so it is kept in `failure`.
template <class Derived>
class ZipSource {
 public:
  explicit ZipSource(std::exception_ptr& failure) : failure_(failure) {}

  zip_source_t* create() {
    zip_source_t* const source = zip_source_function_create(&call, this, &error_);
    if (source == nullptr) throw std::bad_alloc();
    return source;
  }

 private:
  static zip_int64_t call(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& self = *static_cast<ZipSource*>(state);
    if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&self.error_, data, size);
    try {
      return static_cast<Derived&>(self).handle(command, data, size);
    } catch (...) {
      self.failure_ = std::current_exception();
      zip_error_set(&self.error_, ZIP_ER_INTERNAL, 0);
      return -1;
    }
  }

  std::exception_ptr& failure_;
  ZipError error_;
};

zip_int64_t describe(void* data, uint64_t size) {
  auto* const status = static_cast<zip_stat_t*>(data);
  zip_stat_init(status);
  status->size = size;
  status->mtime = 315619200;  // in 1980, where a zip file's calendar starts; so equal arrays give equal files
  status->valid = ZIP_STAT_SIZE | ZIP_STAT_MTIME;
  return sizeof *status;
}

/// The bytes of one array.
class MemberSource : public ZipSource<MemberSource> {
 public:
  MemberSource(const detail::PieceReader& array, std::exception_ptr& failure) : ZipSource(failure), encoder_(array) {}

  [[nodiscard]] uint64_t size() const { return encoder_.size(); }

  zip_int64_t handle(zip_source_cmd_t command, void* data, zip_uint64_t room) {
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_READABLE;
    if (command == ZIP_SOURCE_STAT) return describe(data, size());
    if (command != ZIP_SOURCE_READ) return 0;
    if (rest_.empty()) rest_ = encoder_.next();
    const size_t count = rest_.copy(static_cast<char*>(data), room);
    rest_.remove_prefix(count);
    return static_cast<zip_int64_t>(count);
  }

 private:
  detail::NpyEncoder encoder_;
  std::string_view rest_;
};

/// An archive that starts empty, and is written to an OutputFile.
class FileSink : public ZipSource<FileSink> {
 public:
  FileSink(const io::OutputFile& file, std::exception_ptr& failure) : ZipSource(failure), file_(file) {}

  zip_int64_t handle(zip_source_cmd_t command, void* data, zip_uint64_t size) const {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return describe(data, 0);
      case ZIP_SOURCE_TELL_WRITE: return file_.seek(0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& to = *static_cast<const zip_source_args_seek_t*>(data);
        file_.seek(to.offset, to.whence);
        return 0;
      }
      case ZIP_SOURCE_WRITE: file_.write({static_cast<const char*>(data), size}); return static_cast<zip_int64_t>(size);
      default: return 0;
    }
  }

 private:
  const io::OutputFile& file_;
};

void write_archive(const std::string& path, const std::vector<NamedArray>& arrays, Compression compression) {
  std::exception_ptr failure;
  std::list<MemberSource> members;
  uint64_t bytes = 0;
  for (const NamedArray& array : arrays) bytes += members.emplace_back(array.reader, failure).size();
  io::OutputFile file(path, compression == Compression::none ? bytes : 0);
  if (arrays.empty()) {
    // libzip writes no archive that has no member, but NumPy does: it is the end record alone.
    file.write(std::string("PK\5\6").append(18, '\0'));
    return file.commit();
  }

  FileSink sink(file, failure);
  ZipError error;
  Zip zip(zip_open_from_source(sink.create(), ZIP_TRUNCATE, &error), zip_discard);
  if (zip == nullptr) fail<FileError>("cannot begin an archive: {}", zip_error_strerror(&error));
  auto member = members.begin();
  for (const NamedArray& array : arrays) {
    const std::string name = array.name + std::string(member_suffix);
    if (name.find('\0') != std::string::npos || name.size() > UINT16_MAX)
      fail<FileError>("a name must have no null character, and fewer than 65,532 bytes");
    zip_source_t* const source = (member++)->create();
    const zip_int64_t index = zip_file_add(zip.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) {
      zip_source_free(source);
      fail<FileError>("cannot add \"{}\"; each name must be valid UTF-8, and differ from the others", array.name);
    }
    constexpr zip_uint32_t level = 6;  // NumPy's; the default, 9, is several times slower
    zip_set_file_compression(zip.get(), static_cast<zip_uint64_t>(index),
                             compression == Compression::none ? ZIP_CM_STORE : ZIP_CM_DEFLATE, level);
  }
  if (zip_close(zip.get()) != 0) {
    if (failure) std::rethrow_exception(failure);
    fail<FileError>("cannot write the archive: {}", zip_strerror(zip.get()));
  }
  std::ignore = zip.release();
  file.commit();
}

[[noreturn]] void fail_damaged(const char* cause) { fail<FileError>("the file is damaged ({}); copy it again", cause); }

}  // namespace

struct Npz::Archive {
  Archive(std::string file_name, int64_t max_bytes) : path(std::move(file_name)) {
    const io::InputFile file(path);
    const int descriptor = dup(file.descriptor());
    int code = ZIP_ER_OK;
    zip.reset(zip_fdopen(descriptor, 0, &code));
    if (zip == nullptr) {
      close(descriptor);
      ZipError error;
      zip_error_set(&error, code, 0);
      if (file.start(6) == "\x93NUMPY") fail<FileError>("this is a .npy file; read it with load_npy");
      fail<FileError>("this is no .npz file, or a damaged one ({})", zip_error_strerror(&error));
    }
    if (file.size() == 0) fail<FileError>("the file is empty");
    auto room = static_cast<uint64_t>(std::max<int64_t>(max_bytes, 0));
    for (zip_int64_t k = 0; k < zip_get_num_entries(zip.get(), 0); ++k) {
      zip_stat_t member;
      if (zip_stat_index(zip.get(), static_cast<zip_uint64_t>(k), 0, &member) != 0)
        fail_damaged(zip_strerror(zip.get()));
      std::string_view name = member.name;
      if (name.ends_with(member_suffix)) name.remove_suffix(member_suffix.size());
      const bool is_stored = member.comp_method == ZIP_CM_STORE;
      constexpr uint64_t best_deflation = 1032;
      if (member.comp_size > file.size() || (is_stored && member.size != member.comp_size) ||
          (member.comp_method == ZIP_CM_DEFLATE && member.size / best_deflation > member.comp_size))
        fail_damaged("an array has an impossible size");
      if (!is_stored && __builtin_sub_overflow(room, member.size, &room))
        fail<FileError>("its arrays would unpack to more than {} bytes; if you trust it, pass a greater max_bytes",
                        max_bytes);
      if (!members.emplace(name, member).second) fail<FileError>("two arrays have the name \"{}\"", name);
      names.emplace_back(name);
    }
  }

  detail::ViewPtr read(const zip_stat_t& member, detail::Type type, const Device& device, Location where) {
    const std::scoped_lock lock(mutex);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip.get(), member.index, 0),
                                                                  zip_fclose);
    if (file == nullptr) fail<FileError>("cannot read it: {}", zip_strerror(zip.get()));
    const auto read_some = [&](char* target, size_t count) {
      const zip_int64_t got = zip_fread(file.get(), target, count);
      if (got < 0) fail_damaged(zip_file_strerror(file.get()));
      return static_cast<size_t>(got);
    };
    uint64_t left = member.size;
    const auto read_all = [&](char* target, size_t count) {
      if (read_some(target, count) != count) fail_damaged("an array ends early");
      left -= count;
    };
    detail::ViewPtr array = detail::decode_npy(member.size, read_all, type, device, where);
    // The checksum is compared when a read meets the end.
    std::array<char, 4096> rest{};
    while (left > 0) read_all(rest.data(), std::min<uint64_t>(left, rest.size()));
    if (read_some(rest.data(), 1) != 0) fail_damaged("an array is longer than the file says");
    return array;
  }

  std::string path;
  Zip zip{nullptr, zip_discard};
  std::vector<std::string> names;
  std::map<std::string, zip_stat_t, std::less<>> members;
  std::mutex mutex;
};

Npz::Npz(const std::string& path, int64_t max_bytes, Location where)
    : archive_(detail::on_file(where, "load_npz", path, [&] { return std::make_shared<Archive>(path, max_bytes); })) {}

const std::vector<std::string>& Npz::names() const { return archive_->names; }
bool Npz::contains(const std::string& name) const { return archive_->members.contains(name); }

detail::ViewPtr Npz::read(const std::string& name, detail::Type type, const Device& device, Location where) const {
  return detail::on_file(where, "load_npz", archive_->path, [&] {
    const auto found = archive_->members.find(name);
    if (found == archive_->members.end()) {
      const size_t shown = std::min<size_t>(names().size(), 20);
      fail<FileError>("there is no array \"{}\" among {}{}", name, std::span(names()).first(shown),
                      shown < names().size() ? " and the others" : "");
    }
    try {
      return archive_->read(found->second, type, device, where);
    } catch (const FileError& error) {
      fail<FileError>("array \"{}\": {}", name, error.what());
    }
  });
}

void save_npz(const detail::Path& path, const std::vector<NamedArray>& arrays, Compression compression,
              Location where) {
  detail::on_file(where, "save_npz", path.text, [&] { write_archive(path.text, arrays, compression); });
}

}  // namespace isokern
