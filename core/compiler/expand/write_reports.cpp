#include <algorithm>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/emit/exchange.hpp"
#include "core/compiler/expand/expand.hpp"
#include "core/ir/log_format.hpp"

namespace isokern::ir {
namespace {

class Writer {
 public:
  explicit Writer(const Kernel& source) : source_(source), failures_(source), b_(source, source.stage) {}

  Kernel run() {
    rewrite(source_, [&](const Instr& instr, Value old) -> Value {
      if (instr.op != Op::print && instr.op != Op::check) return b_.append(instr);
      instr.op == Op::print ? print(instr) : check(instr, old);
      return 0;
    });
    return b_.finish();
  }

 private:
  Value word(uint32_t value) { return b_.integer(Type::u32, value); }
  Value slot(uint32_t position) { return b_.integer(Type::i64, position); }

  Value atomic(Atomic kind, uint64_t array, std::vector<Value> operands) {
    return b_.append(
        {.op = Op::atomic_linear, .type = Type::u32, .imm = array, .args = std::move(operands), .atomic = kind});
  }

  /// Emits the words of a log record, in the order of core/ir/log_format.hpp.
  std::vector<Value> record(uint32_t site, std::span<const Value> values) {
    static_assert(log::launch == 0 && log::site == 1 && log::local_item == 2 && log::item == 3);
    std::vector<Value> words{b_.cast(Type::u32, b_.emit({Op::scalar, Type::i64, source_.reports->first_scalar})),
                             word(site), source_.group_size > 0 ? b_.cast(Type::u32, x_.item()) : word(0)};
    const auto add = [&](Value value) {
      const Value wide = b_.cast(Type::u64, value);
      words.insert(words.end(), {b_.cast(Type::u32, wide), b_.cast(Type::u32, b_.op(Op::shr, wide, word(32)))});
    };
    add(b_.emit({Op::item, Type::i64}));
    for (const Value value : values) {
      for (const Value part : is_integer(b_.type(value)) ? std::vector{value} : to_words(b_, value)) add(part);
    }
    return words;
  }

  void store(Value first, const std::vector<Value>& words) {
    for (uint32_t k = 0; k < words.size(); ++k) {
      b_.append({Op::store_linear, Type::none, source_.reports->log, {x_.plus(first, k), words[k]}});
    }
  }

  void print(const Instr& instr) {
    const uint64_t array = source_.reports->log;
    const std::vector<Value> words = record(instr.site, instr.args);
    // Loading the count before adding to it keeps the count from wrapping once the log is full.
    const Value start = b_.variable(atomic(Atomic::load, array, {slot(log::prints_used)}));
    const auto has_room = [&] { return b_.op(Op::lt, b_.read(start), word(log::prints_room)); };
    b_.when(has_room(), [&] {
      b_.write(start, atomic(Atomic::add, array, {slot(log::prints_used), word(static_cast<uint32_t>(words.size()))}));
    });
    b_.when(has_room(), [&] {
      store(x_.plus(b_.cast(Type::i64, b_.read(start)), log::prints), words);
      b_.control(Op::else_);
      atomic(Atomic::add, array, {slot(log::dropped), word(1)});
    });
  }

  void check(const Instr& instr, Value old) {
    const uint64_t array = source_.reports->log;
    const Value fails = b_.op(Op::bit_not, instr.args[0]);
    b_.append({Op::if_, Type::none, 1, {fails}});  // a rare branch
    const std::vector<Value> words = record(instr.site, std::span(instr.args).subspan(1));
    const Value launch = words[log::launch];
    const Value entry = x_.plus(x_.masked(b_.cast(Type::i64, launch), log::failed_size - 1), log::failed);
    b_.when(b_.op(Op::ne, atomic(Atomic::exchange, array, {entry, launch}), launch), [&] {
      const Value start =
          atomic(Atomic::add, array, {slot(log::failures_used), word(static_cast<uint32_t>(words.size()))});
      b_.when(b_.op(Op::lt, start, word(log::failures_room)),
              [&] { store(x_.plus(b_.cast(Type::i64, start), log::failures), words); });
    });
    b_.control(Op::end);
    if (instr.site != log::out_of_range && failures_.can_end(source_, old)) b_.control(Op::return_if, {fails});
  }

  const Kernel& source_;
  Failures failures_;
  Builder b_;
  Exchange x_{b_};
};

}  // namespace

// Device arrays come first, so the numbers of shared and local arrays rise by one.
Kernel add_log(Kernel kernel, size_t scalar_count) {
  const auto log = static_cast<uint32_t>(std::ranges::count(kernel.arrays, Space::device, &ArrayInfo::space));
  kernel.arrays.insert(kernel.arrays.begin() + log, {.type = Type::u32, .rank = 1, .written = true, .internal = true});
  for (Instr& instr : kernel.code) {
    if ((is_access(instr.op) || instr.op == Op::local) && instr.imm >= log) ++instr.imm;
  }
  kernel.reports = {log, static_cast<uint32_t>(scalar_count)};
  return kernel;
}

Kernel write_reports(const Kernel& kernel) { return Writer(kernel).run(); }

}  // namespace isokern::ir
