#include "core/runtime/report_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <tuple>

#include "core/array/view.hpp"
#include "core/passes/log_format.hpp"
#include "core/runtime/submission.hpp"
#include "core/runtime/wording.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

namespace log = ir::log;

/// So that a program that never waits holds a bounded number of notes.
constexpr size_t max_pending = 4096;

/// The logs that may have something to say when the process exits.
struct OpenLogs {
  std::mutex mutex;
  std::map<ReportLog*, const DeviceState*> all;

  static OpenLogs& get() {
    static auto* const logs = new OpenLogs;
    return *logs;
  }

  static void drain_all() {
    const std::scoped_lock lock(get().mutex);
    for (const auto& [open, device] : get().all) {
      try {
        if (!device->is_inherited()) open->drain();
      } catch (const Error& error) {
        std::fprintf(stderr, "isokern: a launch that nothing waited for has failed: %s\n", error.what());
      }
    }
  }
};

struct Record {
  const LaunchNote* note;
  std::span<const uint32_t> words;  // from its start on

  [[nodiscard]] uint64_t wide(size_t at) const { return uint64_t{words[at + 1]} << 32 | words[at]; }
  [[nodiscard]] uint64_t value(size_t k) const { return wide(log::head_size + 2 * k); }
  [[nodiscard]] const Message& message() const {
    return *std::ranges::lower_bound(note->messages, words[log::site], {}, &Message::site);
  }

  [[nodiscard]] std::string text() const {
    std::vector<uint64_t> values(message().word_count());
    for (size_t k = 0; k < values.size(); ++k) values[k] = value(k);
    try {
      return message().render(values);
    } catch (const fmt::format_error& error) {  // a width or a precision that a Val gave
      return fmt::format("{}: cannot format \"{}\": {}", to_string(note->sites[words[log::site]]), message().format,
                         error.what());
    }
  }
};

[[noreturn]] void throw_failure(const Record& record) {
  const LaunchNote& note = *record.note;
  const ir::Kernel kernel = decode(*note.nodes);
  const std::string item =
      describe_item(kernel, note.shape, static_cast<int64_t>(record.wide(log::item)), record.words[log::local_item]);
  if (record.words[log::site] != log::out_of_range) {
    fail<KernelError>(note.sites[record.words[log::site]], "check failed in {}: {}", item, record.text());
  }

  const auto stray = log::Stray::unpack(static_cast<uint32_t>(record.value(0)));
  const ir::Instr& access = *std::ranges::find_if(
      kernel.code, [&](const ir::Instr& instr) { return ir::is_element_access(instr.op) && instr.site == stray.site; });
  const ir::ArrayInfo& array = kernel.arrays[access.imm];
  const LaunchNote::Array known = array.space == ir::Space::device
                                      ? note.arrays[access.imm]
                                      : LaunchNote::Array{Shape(array.extents), note.sites[array.site]};
  const auto index = static_cast<int64_t>(record.value(1));
  const char* const verb = stray.writes ? "write" : "read";
  fail<KernelError>(note.sites[stray.site],
                    "{} out of range: {} {}s {} of {}; guard it with ik::if_, or launch over a smaller shape", verb,
                    item, verb,
                    ir::is_linear_access(access.op) ? fmt::format("element [{}]", index)
                                                    : fmt::format("index {} along axis {}", index, stray.axis),
                    describe_array(array.space, array.type, known.shape, known.origin));
}

}  // namespace

ReportLog::~ReportLog() {
  const std::scoped_lock lock(OpenLogs::get().mutex);
  OpenLogs::get().all.erase(this);
}

void ReportLog::open() {
  // Not from the pool, whose figures are those of the user's arrays.
  Backend& backend = device_.backend();
  void* const memory = backend.allocate(log::size * sizeof(uint32_t));
  if (memory == nullptr)
    fail<OutOfMemory>("{} has no room for the log of prints and checks; drop some arrays, or call trim()",
                      device_.id());
  words_ = make_view({.device = &device_,
                      .memory = {memory, [&backend](void* block) { backend.release(block); }},
                      .history = std::make_shared<History>(),
                      .item_size = sizeof(uint32_t),
                      .shape = log::size,
                      .strides = {1}});
  Stream& stream = *device_.timeline().own().stream;
  stream.upload({memory, 0}, std::array<uint32_t, log::failure>().data(), log::failure * sizeof(uint32_t));
  stream.synchronize();

  const std::scoped_lock lock(OpenLogs::get().mutex);
  // Handlers run in reverse, so this comes before that of a driver that has been opened since the last one.
  OpenLogs::get().all.emplace(this, &device_);
  std::atexit(OpenLogs::drain_all);
}

std::shared_ptr<LaunchNote> ReportLog::attach(Recording& recording, const Shape& shape, bool checks_bounds) {
  std::call_once(opened_, [&] { open(); });
  auto note = std::make_shared<LaunchNote>(
      LaunchNote{launches_++, nullptr, shape, recording.sites, std::move(recording.messages), {}});
  const auto first_scalar = static_cast<uint32_t>(recording.scalars.size());
  recording.scalars.push_back(note->number);
  for (const ArrayUse& array : recording.arrays) {
    note->arrays.push_back({array.view->shape, array.view->origin});
    recording.scalars.push_back(static_cast<uint64_t>(array.view->shape.size()));
    recording.scalars.insert(recording.scalars.end(), array.view->shape.begin(), array.view->shape.end());
  }
  // Kernels change it atomically, so to the queues they are all readers.
  const auto number = static_cast<uint32_t>(recording.arrays.size());
  recording.arrays.push_back({words_, Type::u32});
  recording.nodes.push_back({.kind = Node::Kind::array, .type = Type::u32, .a = 1});
  recording.nodes.push_back(
      {.kind = Node::Kind::reports, .a = number, .b = first_scalar, .c = checks_bounds ? 1U : 0U});
  return note;
}

void ReportLog::submit(std::span<const std::shared_ptr<const LaunchNote>> notes, const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  // The lines of two replays of one launch could not be told apart.
  const auto prints_again = [&](const auto& note) {
    return pending_.contains(note->number) && !std::ranges::all_of(note->messages, &Message::is_check);
  };
  if (std::ranges::any_of(notes, prints_again)) drain_locked();
  for (const auto& note : notes) pending_.try_emplace(note->number, Pending{note, pending_.size()});
  has_pending_ = true;
  try {
    work();
  } catch (const KernelError&) {
    drain_locked();  // what `reference` has stumbled on may only follow from a failed check
    throw;
  }
  device_.timeline().checkpoint();  // so that reading the log waits for no later work
  if (device_.backend().is_synchronous() || pending_.size() >= max_pending) drain_locked();
}

void ReportLog::drain() {
  if (!has_pending_) return;
  const std::scoped_lock lock(mutex_);
  if (!pending_.empty()) drain_locked();
}

void ReportLog::drain_locked() {
  const std::unordered_map<uint32_t, Pending> pending = std::exchange(pending_, {});
  // Only afterwards may another thread's wait return without the lock.
  const std::unique_ptr<ReportLog, void (*)(ReportLog*)> at_end(this,
                                                                [](ReportLog* self) { self->has_pending_ = false; });

  // On the device's own queue: the thread's may be another's stream, at a time when its owner does not expect work.
  Timeline& timeline = device_.timeline();
  timeline.order(timeline.own(), std::array{ArrayUse{words_, Type::u32, true}}, true);
  Stream& stream = *timeline.own().stream;
  std::vector<uint32_t> words;
  const auto read_up_to = [&](size_t end) {
    const size_t first = words.size();
    words.resize(end);
    stream.download(&words[first], {words_->memory.get(), static_cast<int64_t>(first * sizeof(uint32_t))},
                    (end - first) * sizeof(uint32_t));
    stream.synchronize();
  };
  read_up_to(log::prints);
  if (words[log::failed] == 0 && words[log::used] == 0) return;
  if (words[log::used] > 0) read_up_to(log::prints + std::min(words[log::used], log::room + log::max_record));
  stream.upload({words_->memory.get(), 0}, std::array<uint32_t, log::failure>().data(),
                log::failure * sizeof(uint32_t));
  stream.synchronize();

  print(std::span(words).subspan(log::prints), pending);
  if (words[log::dropped] > 0) {
    std::fprintf(stderr,
                 "isokern: %u more lines were printed on %s than its log holds; print less, or wait more often\n",
                 words[log::dropped], device_.id().c_str());
  }
  if (words[log::failed] == 0) return;
  const auto failure = std::span(words).subspan(log::failure);
  throw_failure({pending.at(failure[log::launch]).note.get(), failure});
}

void ReportLog::print(std::span<const uint32_t> records, const std::unordered_map<uint32_t, Pending>& pending) {
  struct Line {
    std::tuple<size_t, uint64_t, uint32_t> place;
    std::string text;
  };
  std::vector<Line> lines;
  for (size_t at = 0; at < std::min<size_t>(records.size(), log::room);) {
    const Pending& launch = pending.at(records[at + log::launch]);
    const Record record{launch.note.get(), records.subspan(at)};
    lines.push_back({{launch.order, record.wide(log::item), record.words[log::local_item]}, record.text()});
    at += log::head_size + 2 * record.message().word_count();
  }
  std::ranges::stable_sort(lines, {}, &Line::place);
  std::string text;
  for (const Line& line : lines) text += line.text + (line.text.ends_with('\n') ? "" : "\n");
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace isokern::detail
