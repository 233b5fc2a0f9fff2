#include "core/runtime/queues/report_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "core/device/device_state.hpp"
#include "core/device/timeline.hpp"
#include "core/device/view.hpp"
#include "core/ir/diagnostics.hpp"
#include "core/ir/log_format.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

namespace log = ir::log;

struct Record {
  const LaunchText* note;
  std::span<const uint32_t> words;  // from the record's start to the end of what was read

  [[nodiscard]] uint64_t wide(size_t at) const { return uint64_t{words[at + 1]} << 32 | words[at]; }
  [[nodiscard]] uint64_t value(size_t k) const { return wide(log::head_size + 2 * k); }
  [[nodiscard]] const Message& message() const {
    return *std::ranges::lower_bound(note->messages, words[log::site], {}, &Message::site);
  }

  [[nodiscard]] size_t size() const {
    return log::head_size + 2 * (words[log::site] == log::out_of_range ? 2 : message().word_count());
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

Shape shape_of(const LaunchText& note, const ir::Kernel& kernel, size_t array) {
  if (kernel.arrays[array].space != ir::Space::device) return kernel.arrays[array].extents;
  auto first = note.extents.begin() + 1;
  for (size_t k = 0; k < array; ++k) first += 1 + kernel.arrays[k].rank;
  return std::vector<uint64_t>(first, first + kernel.arrays[array].rank);
}

std::string describe_failure(const Record& record) {
  const LaunchText& note = *record.note;
  ir::Kernel kernel = decode(*note.nodes);
  kernel.lanes_per_item = count_lanes_per_item(kernel);
  const std::string item =
      describe_item(kernel, note.shape, static_cast<int64_t>(record.wide(log::item)), record.words[log::local_item]);
  if (const uint32_t site = record.words[log::site]; site != log::out_of_range)
    return fmt::format("{}: check failed in {}: {}", to_string(note.sites[site]), item, record.text());

  const auto stray = log::Stray::unpack(static_cast<uint32_t>(record.value(0)));
  const ir::Instr& access = *std::ranges::find_if(
      kernel.code, [&](const ir::Instr& instr) { return ir::is_element_access(instr.op) && instr.site == stray.site; });
  const ir::ArrayInfo& array = kernel.arrays[access.imm];
  const auto index = static_cast<int64_t>(record.value(1));
  const std::string element = ir::is_linear_access(access.op)
                                  ? describe_element(true, {&index, 1})
                                  : fmt::format("index {} along axis {}", index, stray.axis);
  const Location origin = array.space == ir::Space::device ? note.origins[access.imm] : note.sites[array.site];
  return to_string(note.sites[stray.site]) + ": " +
         describe_stray(stray.writes, item,
                        element + " of " + describe_array(array, shape_of(note, kernel, access.imm), origin));
}

/// The records that start in the first `room` words, in the order of launches and then of items.
std::vector<Record> parse(std::span<const uint32_t> words, size_t room, const ReportLog::Notes& notes) {
  std::unordered_map<uint32_t, size_t> positions;
  for (size_t k = 0; k < notes.size(); ++k) positions.try_emplace(notes[k].number, k);
  std::vector<Record> records;
  for (size_t at = 0; at < std::min(words.size(), room); at += records.back().size())
    records.push_back({notes[positions.at(words[at + log::launch])].text.get(), words.subspan(at)});
  std::ranges::stable_sort(records, {}, [&](const Record& record) {
    return std::tuple(positions.at(record.words[log::launch]), record.wide(log::item), record.words[log::local_item]);
  });
  return records;
}

void print(const std::vector<Record>& records) {
  std::string text;
  for (const Record& record : records) {
    const std::string line = record.text();
    text += line + (line.ends_with('\n') ? "" : "\n");
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

std::vector<uint32_t> read(Stream& stream, const View& log, uint32_t first, uint32_t count) {
  std::vector<uint32_t> words(count);
  if (count == 0) return words;
  stream.download(words.data(), {log.memory.get(), static_cast<int64_t>(first * sizeof(uint32_t))},
                  count * sizeof(uint32_t));
  stream.synchronize();
  return words;
}

void clear(Stream& stream, const View& log, uint32_t count) {
  stream.upload({log.memory.get(), 0}, std::vector<uint32_t>(count).data(), count * sizeof(uint32_t));
  stream.synchronize();
}

}  // namespace

LaunchText::LaunchText(const Recording& recording, const Shape& launched,
                       std::shared_ptr<const std::vector<Node>> kernel)
    : nodes(std::move(kernel)), shape(launched), sites(recording.sites), messages(recording.messages) {
  auto first = recording.scalars.end();
  origins.reserve(recording.arrays.size());
  for (const ArrayUse& array : std::span(recording.arrays).first(recording.arrays.size() - 1)) {
    origins.push_back(array.view->origin);
    first -= 1 + array.view->shape.rank();
  }
  extents.assign(first, recording.scalars.end());
}

bool LaunchText::has_lines_of(const Recording& recording) const {
  const auto origin_of = [](const ArrayUse& array) { return array.view->origin; };
  return sites == recording.sites && messages == recording.messages &&
         std::ranges::equal(origins, std::span(recording.arrays).first(origins.size()), {}, {}, origin_of);
}

std::shared_ptr<const LaunchText> LaunchText::with_lines_of(const Recording& recording) const {
  const auto text = std::make_shared<LaunchText>(*this);
  text->sites = recording.sites;
  text->messages = recording.messages;
  for (size_t k = 0; k < origins.size(); ++k) text->origins[k] = recording.arrays[k].view->origin;
  return text;
}

bool LaunchText::prints() const { return !std::ranges::all_of(messages, &Message::is_check); }

void attach_log(Recording& recording, ViewPtr log, uint32_t launch_number) {
  recording.scalars.push_back(launch_number);
  for (const ArrayUse& array : recording.arrays) {
    recording.scalars.push_back(static_cast<uint64_t>(array.view->shape.size()));
    recording.scalars.insert(recording.scalars.end(), array.view->shape.begin(), array.view->shape.end());
  }
  // Kernels change the log atomically, so for the order between queues they all count as readers.
  recording.arrays.push_back({std::move(log), Type::u32});
}

void detach_log(Recording& recording) {
  recording.arrays.pop_back();
  size_t added = 1;
  for (const ArrayUse& array : recording.arrays) added += 1 + static_cast<size_t>(array.view->shape.rank());
  recording.scalars.resize(recording.scalars.size() - added);
}

void ReportLog::open() {
  // The log does not come from the pool, whose statistics count only the user's arrays.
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
  stream_ = backend.create_stream();
  clear(*stream_, *words_, log::failures);
}

void ReportLog::attach(Recording& recording) {
  std::call_once(opened_, [&] { open(); });
  attach_log(recording, words_, next_number());
}

uint32_t ReportLog::next_number() {
  const uint32_t number = ++launches_;
  return number != 0 ? number : ++launches_;
}

bool ReportLog::is_empty() {
  Head head;
  stream_->download(&head, {words_->memory.get(), 0}, sizeof head);
  stream_->synchronize();
  return head == Head{};
}

std::shared_ptr<const ReportLog::Head> ReportLog::peek(Stream& stream) {
  std::unique_lock lock(mutex_);
  const auto unused = std::ranges::find(heads_, 1, &std::shared_ptr<void>::use_count);
  const std::shared_ptr<void> head = unused != heads_.end() ? *unused : device_.backend().allocate_pinned(sizeof(Head));
  if (head == nullptr) return nullptr;
  if (unused == heads_.end()) heads_.push_back(head);
  lock.unlock();
  stream.download(head.get(), {words_->memory.get(), 0}, sizeof(Head));
  return std::static_pointer_cast<const Head>(head);
}

ReportLog::Messages ReportLog::drain(const Notes& notes) {
  // The log is read on the device's own queue. The thread's current one may be an adopted stream, whose owner does not
  // expect work at this time.
  Timeline& timeline = device_.timeline();
  timeline.order(timeline.own(), std::array{ArrayUse{words_, Type::u32, true}}, true);
  Stream& stream = *timeline.own().stream;
  const std::vector<uint32_t> head = read(stream, *words_, 0, log::failed);
  if (std::ranges::max(head) == 0) return {};
  const std::vector<uint32_t> prints =
      read(stream, *words_, log::prints, std::min(head[log::prints_used], log::prints_room + log::max_record));
  const std::vector<uint32_t> failures =
      read(stream, *words_, log::failures, std::min(head[log::failures_used], log::failures_room + log::max_record));
  clear(stream, *words_, failures.empty() ? log::failed : log::failures);

  if (!prints.empty()) print(parse(prints, log::prints_room, notes));
  if (head[log::dropped] > 0) {
    std::fprintf(stderr,
                 "isokern: %u more lines were printed on %s than its log holds; print less, or wait more often\n",
                 head[log::dropped], device_.id().c_str());
  }
  Messages messages;
  const std::vector<Record> records = parse(failures, log::failures_room, notes);
  for (const Record& record : records) messages.try_emplace(record.words[log::launch], describe_failure(record));
  if (head[log::failures_used] >= log::failures_room) {
    // Nothing tells which of the others have failed too.
    const std::string first =
        messages.at(records[0].words[log::launch]) + " (too many launches failed to tell them apart)";
    for (const LaunchNote& note : notes) messages.try_emplace(note.number, first);
  }
  return messages;
}

}  // namespace isokern::detail
