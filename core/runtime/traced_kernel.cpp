// Calls of ik::kernel. Its lambda captures nothing, so beside its arguments it can only read global variables. Those
// are compared with a copy at each call.
#include <link.h>

#include <algorithm>
#include <isokern/traced_kernel.hpp>
#include <unordered_map>

#include "core/runtime/repeatable_call.hpp"
#include "core/trace/host_variables.hpp"

namespace isokern::detail {
namespace {

/// The source of a kernel's arguments, in Recording::sources. No Fragment has this number.
constexpr uint64_t kernel_arguments = 0;

/// Comparing this many bytes takes about as long as tracing one operation.
constexpr size_t bytes_per_node = 64;

/// The global and static variables of one program or shared library.
class Globals {
 public:
  /// Finds those of the module that holds `code`.
  explicit Globals(uintptr_t code) : code_(code) {
    dl_iterate_phdr([](dl_phdr_info* module, size_t /*size*/,
                       void* self) { return static_cast<Globals*>(self)->take_if_own(*module) ? 1 : 0; },
                    this);
  }

  [[nodiscard]] size_t bytes() const { return words_ * sizeof(uint64_t); }

  /// A number that is never 0, and that differs from the last one if any variable has changed since.
  uint64_t version() {
    copy_.resize(words_);
    uint64_t* copy = copy_.data();
    bool is_same = true;
    for (const std::span<const uint64_t> segment : segments_) {
      is_same = update(copy, segment.data(), segment.size()) && is_same;
      copy += segment.size();
    }
    return version_ += is_same ? 0 : 1;
  }

 private:
  /// Makes the copy equal to the words, and returns whether it was. Sanitizers are off, since it reads the guard zones
  /// between variables, and variables that other threads may be writing.
  __attribute__((no_sanitize("address", "thread"), noinline)) static bool update(uint64_t* copy, const uint64_t* words,
                                                                                 size_t count) {
    using Block = uint64_t __attribute__((vector_size(16), aligned(8), may_alias));
    Block differences{};
    size_t k = 0;
    for (; k + 2 <= count; k += 2)
      differences |= *reinterpret_cast<const Block*>(copy + k) ^ *reinterpret_cast<const Block*>(words + k);
    if ((differences[0] | differences[1]) == 0 && (k == count || copy[k] == words[k])) return true;
    for (k = 0; k < count; ++k) copy[k] = static_cast<const volatile uint64_t*>(words)[k];
    return false;
  }

  bool take_if_own(const dl_phdr_info& module) {
    const std::span headers(module.dlpi_phdr, module.dlpi_phnum);
    const auto holds_code = [&](const auto& header) {
      return header.p_type == PT_LOAD && code_ - (module.dlpi_addr + header.p_vaddr) < header.p_memsz;
    };
    if (std::ranges::none_of(headers, holds_code)) return false;
    // The loader makes the first part of the data read-only once it has relocated it.
    const auto fixed = std::ranges::find(headers, PT_GNU_RELRO, &ElfW(Phdr)::p_type);
    for (const auto& header : headers) {
      if (header.p_type != PT_LOAD || (header.p_flags & PF_W) == 0) continue;
      const bool starts_fixed = fixed != headers.end() && fixed->p_vaddr == header.p_vaddr;
      const uintptr_t start = module.dlpi_addr + header.p_vaddr;
      const uintptr_t first = (start + (starts_fixed ? std::min(fixed->p_memsz, header.p_memsz) : 0)) / 8;
      const uintptr_t end = (start + header.p_memsz + 7) / 8;
      segments_.emplace_back(reinterpret_cast<const uint64_t*>(first * 8), end - first);  // NOLINT(*-no-int-to-ptr)
      words_ += end - first;
    }
    return true;
  }

  uintptr_t code_;
  std::vector<std::span<const uint64_t>> segments_;
  size_t words_ = 0;
  std::vector<uint64_t> copy_;
  uint64_t version_ = 1;
};

/// What a thread knows of one kernel's lambda.
struct KnownBody {
  Globals globals;
  size_t nodes = 0;  // of its latest trace
};

}  // namespace

void call_kernel(const KernelCall& call, const LaunchOptions& options, Location where) {
  const uintptr_t code = call.body.code();
  auto& bodies = per_thread<std::unordered_map<uintptr_t, KnownBody>>();
  auto entry = bodies.find(code);
  if (entry == bodies.end()) entry = bodies.emplace(code, KnownBody{Globals(code)}).first;
  KnownBody& body = entry->second;

  RepeatableCall repeatable(&kernel_arguments, where);
  // With no array, the kernel runs on whichever device is the default.
  if (call.arrays.empty()) repeatable.give_up();
  if (call.reads_globals && body.globals.bytes() > bytes_per_node * body.nodes) repeatable.give_up();
  if (call.reads_globals && repeatable.is_repeatable()) repeatable.distrust(body.globals.version());
  repeatable.add_word(code);
  repeatable.add(options);
  repeatable.add(call.shape);
  if (call.group != nullptr) repeatable.add(*call.group);
  for (const ViewPtr* const array : call.arrays) repeatable.add(*array);
  repeatable.add_numbers(kernel_arguments, call.numbers);

  repeatable.run([&] {
    Trace trace(call.shape, options, where);
    if (call.group != nullptr) trace.form_groups(*call.group);
    Tape& tape = *Tape::active();
    trace_checked(
        tape,
        [&](const Handle& item) {
          tape.recording.sources.push_back({kernel_arguments, 0});
          call.body(item);
        },
        code, nullptr);
    body.nodes = tape.position();
    if (tape.device == nullptr) RepeatableCall::spoil();
    trace.submit();
    return RepeatableCall::Results();
  });
}

}  // namespace isokern::detail
