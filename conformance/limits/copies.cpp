// Copies in each direction, of every small size and alignment, and of sizes around each power of two.
#include <fmt/format.h>

#include "conformance/limits/limits.hpp"
#include "core/support/process.hpp"

namespace isokern::conformance {
namespace {

constexpr int64_t margin = 64;  // the bytes on each side of a copy's target, which must not change
constexpr int64_t largest_step = (int64_t{1} << 28) + 4099;
constexpr int64_t small_piece = int64_t{1} << 17;

enum class Direction : uint8_t { upload, download, pinned_upload, pinned_download, on_device, within_array };
constexpr std::array direction_names{"upload",          "download",  "pinned-upload",
                                     "pinned-download", "on-device", "within-array"};

// The next two move bytes in small pieces, which cannot share the fault of a large copy.
void write_pieces(const Array<uint8_t>& array, int64_t first, std::string_view bytes) {
  for (int64_t at = 0; at < std::ssize(bytes); at += small_piece) {
    const int64_t count = std::min(small_piece, std::ssize(bytes) - at);
    const std::span piece(reinterpret_cast<const uint8_t*>(bytes.data()) + at, static_cast<size_t>(count));
    array.slice(0, first + at, first + at + count).copy_from(piece).wait();
  }
}

std::string read_pieces(const Array<uint8_t>& array, int64_t first, int64_t size) {
  std::string bytes = poison_bytes(size);
  for (int64_t at = 0; at < size; at += small_piece) {
    const int64_t count = std::min(small_piece, size - at);
    const std::span piece(reinterpret_cast<uint8_t*>(bytes.data()) + at, static_cast<size_t>(count));
    array.slice(0, first + at, first + at + count).copy_to(piece).wait();
  }
  return bytes;
}

/// Makes copies in one direction between two stretches of memory, and checks each.
class Copier {
 public:
  /// No copy may end more than `reach` bytes into its source or target.
  Copier(Probe& probe, Direction direction, int64_t reach)
      : probe_(probe), direction_(direction), room_(reach + 2 * margin) {
    using enum Direction;
    const Array<uint8_t> first = empty<uint8_t>(direction == within_array ? 2 * room_ : room_);
    source_ = first.slice(0, 0, room_);
    target_ = direction == within_array ? first.slice(0, room_, 2 * room_)
              : direction == on_device  ? empty<uint8_t>(room_)
                                        : source_;
    if (direction == pinned_upload || direction == pinned_download) {
      host_ = pinned_ = pinned<uint8_t>(room_);
    } else if (direction == upload || direction == download) {
      plain_ = poison_bytes(room_);
      host_ = {reinterpret_cast<uint8_t*>(plain_.data()), plain_.size()};
    }
  }

  void check(int64_t size, int64_t from, int64_t to) {
    if (probe_.fault()) return;
    const std::string label = fmt::format("a copy of {} bytes from offset {} to offset {}", size, from, to);
    const Result expected{label, detail::Type::u8, pattern(size, ++copies_ << 8)};
    std::string got = copied(expected.bytes, from + margin, to + margin);
    const std::string beside = got.substr(0, margin) + got.substr(got.size() - margin);
    probe_.require(beside == poison_bytes(2 * margin), label + " has changed bytes beside its target",
                   symptom::stray_write);
    got.erase(got.size() - margin).erase(0, margin);
    probe_.expect({label, expected.type, std::move(got)}, expected);
    probe_.still_alive();
  }

 private:
  /// Copies `bytes` over poison, and returns the target with its margins.
  std::string copied(const std::string& bytes, int64_t from, int64_t to) {
    const int64_t size = std::ssize(bytes);
    const auto on_host = [&](int64_t first) { return host_.subspan(static_cast<size_t>(first), bytes.size()); };
    const Array<uint8_t> source = source_.slice(0, from, from + size);
    const Array<uint8_t> target = target_.slice(0, to, to + size);
    if (direction_ == Direction::download || direction_ == Direction::pinned_download) {
      char* const window = reinterpret_cast<char*>(on_host(to).data()) - margin;
      std::memset(window, detail::poison_byte, bytes.size() + 2 * margin);
      write_pieces(source, 0, bytes);
      source.copy_to(on_host(to)).wait();
      return {window, bytes.size() + 2 * margin};
    }
    write_pieces(target_, to - margin, poison_bytes(size + 2 * margin));
    if (host_.empty()) {
      write_pieces(source, 0, bytes);
      target.copy_from(source);
    } else {
      std::memcpy(on_host(from).data(), bytes.data(), bytes.size());
      const Event done = target.copy_from(on_host(from));
      // A copy from plain memory has read it by the time that the call returns.
      if (direction_ == Direction::pinned_upload) done.wait();
      std::memset(on_host(from).data(), 0, bytes.size());
    }
    return read_pieces(target_, to - margin, size + 2 * margin);
  }

  Probe& probe_;
  Direction direction_;
  int64_t room_;
  Array<uint8_t> source_;
  Array<uint8_t> target_;
  Pinned<uint8_t> pinned_;
  std::string plain_;
  std::span<uint8_t> host_;
  uint32_t copies_ = 0;
};

void copies(Probe& probe, Direction direction) {
  const int64_t reach = direction == Direction::within_array ? largest_step / 4 : largest_step;
  Copier copier(probe, direction, reach + 4096);
  for (int64_t size = 1; size <= 272; ++size) {
    for (const int64_t offset : {0, 1 + int(size % 17)}) {
      copier.check(size, offset, 0);
      copier.check(size, size % 5, offset);
    }
  }
  // A target at a page boundary, and sizes that are multiples of a page but no power of two.
  for (const int64_t size : {3 << 12, 3 << 16, 3 << 20}) copier.check(size, 4096 - margin, 4096 - margin);
  for (const int64_t size : around_powers(9, 22)) {
    copier.check(size, 0, 0);
    copier.check(size, size % 7 + 1, size % 13 + 1);
  }
  for (const int64_t offset : around_powers(9, 26)) copier.check(259, offset, offset + 3);
  for (const int64_t size : {int64_t{1} << 24, (int64_t{1} << 24) + 61, reach}) copier.check(size, size % 3, size % 4);
}

/// Copies that start at the first byte of an allocation, or end at its last. The pool adds nothing to a power of two.
void edge_copies(Probe& probe) {
  for (const int64_t size : {256, 1 << 12, 1 << 16, 1 << 20}) {
    const std::string bytes = pattern(size);
    const std::vector<uint8_t> values(bytes.begin(), bytes.end());
    const Array<uint8_t> source = array(values);
    for (const int64_t count : {int64_t{1}, int64_t{4}, size / 4, size / 2, size - 1, size}) {
      for (const auto& [from, to] :
           {std::pair<int64_t, int64_t>{0, 0}, {0, size - count}, {size - count, 0}, {size - count, size - count}}) {
        const std::string label = fmt::format("{} of {} bytes from offset {} to offset {}", count, size, from, to);
        const std::vector<uint8_t> part(values.begin() + from, values.begin() + from + count);
        const std::array targets{Probe::filled<uint8_t>(size).slice(0, to, to + count),
                                 Probe::filled<uint8_t>(size).slice(0, to, to + count)};
        targets[0].copy_from(part);
        targets[1].copy_from(source.slice(0, from, from + count));
        probe.expect("an upload and a download of " + label, targets[0], part);
        probe.expect("a copy of " + label, targets[1], part);
      }
    }
  }
}

/// Copies as much as fits, up to just past 4 GiB, to the device, on it, and back. Only the bytes around each power of
/// two and at the end are compared.
void largest_copy(Probe& probe) {
  const int64_t size = std::min({(int64_t{1} << 32) + 4099, dependable_bytes(), device().info().memory_bytes / 16,
                                 detail::host_memory_bytes() / 16});
  std::vector<int64_t> marks{0, size - 2 * margin};
  for (int64_t power = 1 << 20; power < size - 4 * margin; power *= 2) marks.push_back(power - margin);
  const auto mark_at = [](int64_t at) { return pattern(2 * margin, static_cast<uint32_t>(at >> 12)); };
  const auto expect_marks = [&](const char* what, const auto& read) {
    for (const int64_t at : marks) {
      const std::string label = fmt::format("{} of {} bytes, from byte {}", what, size, at);
      probe.expect({label, detail::Type::u8, read(at)}, {label, detail::Type::u8, mark_at(at)});
    }
    probe.still_alive();
  };

  const std::unique_ptr<char, decltype(&std::free)> host(static_cast<char*>(std::calloc(size_t(size), 1)), std::free);
  if (host == nullptr) throw std::bad_alloc();
  const std::span bytes(reinterpret_cast<uint8_t*>(host.get()), static_cast<size_t>(size));
  const std::array arrays{empty<uint8_t>(size), empty<uint8_t>(size)};
  for (const int64_t at : marks) {
    mark_at(at).copy(host.get() + at, 2 * margin);
    for (const Array<uint8_t>& array : arrays) write_pieces(array, at, poison_bytes(2 * margin));
  }
  arrays[0].copy_from(bytes).wait();
  expect_marks("an upload", [&](int64_t at) { return read_pieces(arrays[0], at, 2 * margin); });
  arrays[1].copy_from(arrays[0]);
  expect_marks("a copy on the device", [&](int64_t at) { return read_pieces(arrays[1], at, 2 * margin); });
  for (const int64_t at : marks) poison_bytes(2 * margin).copy(host.get() + at, 2 * margin);
  arrays[1].copy_to(bytes).wait();
  expect_marks("a download", [&](int64_t at) { return std::string(host.get() + at, 2 * margin); });
}

}  // namespace

void add_copy_limits(Cases& cases) {
  for (size_t k = 0; k < direction_names.size(); ++k) {
    cases.push_back(limit_case(std::string("copies/") + direction_names[k],
                               [k](Probe& probe) { copies(probe, static_cast<Direction>(k)); },
                               {.needs = {.allocation_bytes = largest_step + 8192}, .has_guard_zones = false}));
  }
  cases.push_back(limit_case("copies/edges", edge_copies, {.has_guard_zones = false}));
  cases.push_back(
      limit_case("copies/largest", largest_copy, {.has_guard_zones = false, .has_digest = false, .runs_alone = true}));
}

}  // namespace isokern::conformance
