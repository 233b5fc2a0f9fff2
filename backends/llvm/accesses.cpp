// Loads, stores and atomics. Only a scalar access is sure to be in its array, since a vector's first lane may be
// masked.
#include <algorithm>
#include <optional>

#include "backends/llvm/function.hpp"
#include "core/compiler/vectorize/vectorize.hpp"

namespace isokern::llvm {
namespace {

using ir::Op;

class AccessPrinter {
 public:
  AccessPrinter(Function& f, const ir::Instr& instr)
      : f_(f),
        instr_(instr),
        element_(type_of(f.kernel.arrays[instr.imm].type)),
        vector_(element_.with_lanes(instr.lanes)) {}

  Operand run() {
    const Operand offset = f_.value(instr_.args[0]);
    switch (instr_.op) {
      case Op::load: return load(element_, address(offset, "inbounds "));
      case Op::load_if:
        return load(element_, f_.add({}, "select {}, ptr {}, ptr @zero", operand(1).typed(), address(offset)).name);
      case Op::store: return store(operand(1), address(offset, "inbounds "));
      case Op::store_nontemporal: return store_nontemporal(address(offset));
      case Op::atomic: return atomic(address(offset, "inbounds "));
      case Op::load_lanes: return load_lanes(offset);
      case Op::store_lanes: return store_lanes(offset);
      default:
        if (instr_.op == Op::gather && instr_.args.size() > 2) return gather_member(f_.splat(offset, instr_.lanes));
        return by_offsets(f_.splat(offset, instr_.lanes));
    }
  }

 private:
  [[nodiscard]] Operand operand(size_t k) const { return f_.value(instr_.args[k]); }
  [[nodiscard]] int alignment() const { return element_.bits / 8; }
  [[nodiscard]] bool is_masked() const { return operand(1).name != "true"; }
  [[nodiscard]] std::optional<int64_t> step() const {
    const ir::Instr& step = f_.kernel[instr_.args[2]];
    const bool is_small =
        step.op == Op::constant && step.imm != 0 && step.imm + ir::max_shuffled_step <= 2 * ir::max_shuffled_step;
    return is_small ? std::optional(static_cast<int64_t>(step.imm)) : std::nullopt;
  }

  std::string address(const Operand& offset, std::string_view flag = {}) {
    return f_.add({}, "getelementptr {}{}, ptr %a{}, {}", flag, element_.type(), instr_.imm, offset.typed()).name;
  }
  std::string address(const Operand& offset, int64_t more) {
    return address(f_.binary("add", offset, integer(64, more)));
  }

  Operand load(const Operand& type, const std::string& from) {
    return f_.add(type, "load {}, ptr {}, align {}", type.type(), from, alignment());
  }
  Operand store(const Operand& value, const std::string& to) {
    f_.line("store {}, ptr {}, align {}", value.typed(), to, alignment());
    return {};
  }

  Operand store_nontemporal(const std::string& to) {
    // Only an integer register has a scalar store of that kind, and the empty assembly keeps the value in one.
    Operand value = f_.convert("bitcast", f_.spread(instr_.args[1], instr_.lanes), vector_.integers(vector_.bits));
    if (instr_.lanes == 1) value = f_.add(value, R"(call {} asm "", "=r,0"({}))", value.type(), value.typed());
    f_.line("store {}, ptr {}, align {}, !nontemporal !{{i32 1}}", value.typed(), to, alignment() * instr_.lanes);
    return {};
  }

  Operand atomic(const std::string& at) {
    using enum ir::Atomic;
    const Operand type = type_of(instr_.type);
    if (instr_.atomic == load)
      return f_.add(type, "load atomic {}, ptr {} monotonic, align {}", type.type(), at, alignment());
    if (instr_.atomic != cas) {
      return f_.add(type, "atomicrmw {} ptr {}, {} monotonic",
                    instr_.atomic == exchange ? "xchg" : ir::name(instr_.atomic), at, operand(1).typed());
    }
    const Operand pair =
        f_.add({}, "cmpxchg ptr {}, {}, {} monotonic monotonic", at, operand(1).typed(), operand(2).typed());
    return f_.add(type, "extractvalue {{{}, i1}} {}, 0", type.type(), pair.name);
  }

  Operand reversed_if(bool reverses, const Operand& x) {
    return reverses ? f_.shuffle(x, x, x.lanes, [&](int k) { return x.lanes - 1 - k; }) : x;
  }

  /// Calls one of LLVM's masked intrinsics. It loads unless it has a `value`.
  Operand masked(std::string_view name, const std::string& pointers, const std::string& at, const Operand& mask,
                 const std::optional<Operand>& value) {
    std::vector<std::pair<std::string, std::string>> arguments{
        {pointers, at}, {"i32", std::to_string(alignment())}, {mask.type(), mask.name}};
    arguments.emplace(value ? arguments.begin() : arguments.end(), vector_.type(),
                      value ? value->name : "zeroinitializer");
    Operand result = vector_;
    result.name = f_.call(value ? "" : vector_.type(),
                          fmt::format("masked.{}.{}.{}p0", name, vector_.suffix(),
                                      pointers == "ptr" ? "" : fmt::format("v{}", vector_.lanes)),
                          arguments);
    return result;
  }

  /// A masked access to consecutive elements. Where that is slow, a mask of all lanes takes a plain one.
  Operand consecutive(const Operand& offset, bool reverses, const std::optional<Operand>& value) {
    const std::string at = address(offset, reverses ? 1 - instr_.lanes : 0);
    const auto plain = [&] { return value ? store(*value, at) : load(vector_, at); };
    if (!is_masked()) return plain();
    const auto mask = [&] { return reversed_if(reverses, f_.predicate(instr_.args[1], instr_.lanes)); };
    const auto partial = [&] { return masked(value ? "store" : "load", "ptr", at, mask(), value); };
    if (f_.unit.has_mask_registers || (!value && f_.unit.masks_words && element_.bits >= 32 && operand(1).lanes > 1))
      return partial();
    return by_fullness(plain, partial);
  }

  /// Runs `plain` if the mask has all lanes, and else `partial`.
  template <class Plain, class Partial>
  Operand by_fullness(const Plain& plain, const Partial& partial) {
    const std::array labels{f_.new_name(), f_.new_name(), f_.new_name()};
    const bool is_uniform = operand(1).lanes == 1;
    const auto bits = [&] { return f_.convert("bitcast", f_.predicate(instr_.args[1], instr_.lanes), {instr_.lanes}); };
    const Operand is_full = is_uniform ? operand(1) : f_.binary("icmp eq", bits(), integer(instr_.lanes, -1));
    f_.line("br {}, label {}, label {}", is_full.typed(), labels[0], labels[1]);
    std::array<Operand, 2> results;
    for (size_t k = 0; k < results.size(); ++k) {
      f_.label(labels[k]);
      results[k].name = "zeroinitializer";
      if (k == 0 || !is_uniform) results[k] = k == 0 ? plain() : partial();
      f_.line("br label {}", labels[2]);
    }
    f_.label(labels[2]);
    if (instr_.type == ir::Type::none) return {};
    return f_.add(vector_, "phi {} [{}, {}], [{}, {}]", vector_.type(), results[0].name, labels[0], results[1].name,
                  labels[1]);
  }

  Operand by_offsets(const Operand& offsets) {
    const std::string pointers = fmt::format("<{} x ptr>", offsets.lanes);
    const std::string at = address(offsets);
    const Operand mask = f_.predicate(instr_.args[1], instr_.lanes);
    if (instr_.type != ir::Type::none) return masked("gather", pointers, at, mask, std::nullopt);
    return masked("scatter", pointers, at, mask, f_.spread(instr_.args.back(), instr_.lanes));
  }

  /// Loads each lane's record whole, and transposes them in blocks of 4 by 4. LLVM merges what the members share.
  Operand gather_member(const Operand& offsets) {
    const int lanes = instr_.lanes;
    const int count = static_cast<int>(f_.kernel[instr_.args[2]].imm);
    const int member = static_cast<int>(f_.kernel[instr_.args[3]].imm);
    const std::string pointers = fmt::format("<{} x ptr>", lanes);
    std::string at = address(offsets);
    if (is_masked()) {
      const Operand zeros = f_.add({}, "getelementptr i8, ptr @zero, <{} x i32> zeroinitializer", lanes);
      at = f_.add({}, "select {0}, {1} {2}, {1} {3}", f_.predicate(instr_.args[1], lanes).typed(), pointers, at,
                  zeros.name)
               .name;
    }
    std::array<std::vector<Operand>, 4> rows;
    for (int lane = 0; lane < lanes; ++lane) {
      const Operand record =
          load(element_.with_lanes(count), f_.add({}, "extractelement {} {}, i32 {}", pointers, at, lane).name);
      rows[static_cast<size_t>(lane % 4)].push_back(
          f_.shuffle(record, record, 4, [&](int k) { return k < count ? k : -1; }));
    }
    for (std::vector<Operand>& row : rows) {
      for (size_t k = 0; k + 1 < row.size(); k += 2)
        row.push_back(f_.shuffle(row[k], row[k + 1], 2 * row[k].lanes, [](int n) { return n; }));
    }
    const auto zipped = [&](size_t k) {
      return f_.shuffle(rows[k].back(), rows[k + 1].back(), lanes,
                        [&](int n) { return n % 2 * lanes + n / 4 * 4 + member / 2 * 2 + n / 2 % 2; });
    };
    const Operand low = zipped(0);
    return f_.shuffle(low, zipped(2), lanes,
                      [&](int n) { return n / 2 % 2 * lanes + n / 4 * 4 + member % 2 * 2 + n % 2; });
  }

  Operand lane_offset(const Operand& offset, int lane) {
    return f_.binary("add", offset, f_.binary("mul", operand(2), integer(64, lane)));
  }

  Operand strided_offsets(const Operand& offset) {
    const Operand index = print_arithmetic(f_, {.op = Op::lane_index, .type = ir::Type::i64, .lanes = instr_.lanes});
    return f_.binary("add", f_.binary("mul", index, operand(2)), offset);
  }

  /// Loads the vectors that cover the lanes' elements, and nothing outside the first and the last.
  Operand load_by_shuffles(const Operand& offset, int step) {
    const int lanes = instr_.lanes;
    const int low = std::min(step, 0) * (lanes - 1);
    const int span = std::abs(step) * (lanes - 1) + 1;
    Operand result = vector_;
    result.name = "poison";
    for (int covered = 0; covered < span; covered += lanes) {
      const int first = low + std::min(covered, span - lanes);
      const Operand piece = load(vector_, address(offset, first));
      result = f_.shuffle(result, piece, lanes, [&](int k) {
        const int position = k * step - first;
        return position < 0 ? k : position < lanes ? lanes + position : -1;
      });
    }
    return result;
  }

  Operand load_lanes(const Operand& offset) {
    const std::optional<int64_t> known = step();
    if (known && std::abs(*known) == 1) return reversed_if(*known < 0, consecutive(offset, *known < 0, std::nullopt));
    const auto plain = [&] { return known ? load_by_shuffles(offset, static_cast<int>(*known)) : load_each(offset); };
    const auto partial = [&] { return by_offsets(strided_offsets(offset)); };
    if (!is_masked()) return plain();
    return f_.unit.has_mask_registers ? partial() : by_fullness(plain, partial);
  }

  Operand load_each(const Operand& offset) {
    Operand result = vector_;
    result.name = "poison";
    for (int lane = 0; lane < instr_.lanes; ++lane) {
      const Operand value = load(element_, address(lane_offset(offset, lane)));
      result = f_.add(vector_, "insertelement {}, {}, i32 {}", result.typed(), value.typed(), lane);
    }
    return result;
  }

  Operand store_interleaved(const Operand& offset) {
    const int count = static_cast<int>(instr_.args.size()) - 3;
    const int lanes = instr_.lanes;
    // Neighbours are zipped in rounds, each of which doubles the elements that a lane has together.
    std::vector<Operand> parts;
    for (const ir::Value v : std::span(instr_.args).subspan(3)) parts.push_back(f_.spread(v, lanes));
    int together = 1;
    for (; parts.size() > 1; together *= 2) {
      std::vector<Operand> zipped;
      for (size_t k = 0; k < parts.size(); k += 2) {
        zipped.push_back(f_.shuffle(
            parts[k], parts[std::min(k + 1, parts.size() - 1)], 2 * together * lanes,
            [&](int n) { return n / together % 2 * together * lanes + n / (2 * together) * together + n % together; }));
      }
      parts = std::move(zipped);
    }
    const auto without_gaps = [&](int n) { return n / count * together + n % count; };
    return store(f_.shuffle(parts[0], parts[0], count * lanes, without_gaps), address(offset));
  }

  Operand store_lanes(const Operand& offset) {
    if (instr_.args.size() > 4) return store_interleaved(offset);
    const std::optional<int64_t> known = step();
    const Operand value = f_.spread(instr_.args[3], instr_.lanes);
    if (known && std::abs(*known) == 1) return consecutive(offset, *known < 0, reversed_if(*known < 0, value));
    if (is_masked()) return by_offsets(strided_offsets(offset));
    for (int lane = 0; lane < instr_.lanes; ++lane) {
      const Operand one = f_.add(element_, "extractelement {}, i32 {}", value.typed(), lane);
      store(one, address(lane_offset(offset, lane)));
    }
    return {};
  }

  Function& f_;
  const ir::Instr& instr_;
  Operand element_;
  Operand vector_;
};

}  // namespace

void print_prefetch(Function& f, const ir::Instr& access) {
  constexpr int bytes_ahead = 512;
  const Operand element = type_of(f.kernel.arrays[access.imm].type);
  const Operand offset = f.binary("add", f.value(access.args[0]), integer(64, bytes_ahead * 8 / element.bits));
  const Operand address = f.add({}, "getelementptr {}, ptr %a{}, {}", element.type(), access.imm, offset.typed());
  f.call("", "prefetch.p0",
         {{"ptr", address.name}, {"i32", "0"}, {"i32", "3"}, {"i32", "1"}});  // to read data, into all caches
}

Operand print_access(Function& f, const ir::Instr& instr) { return AccessPrinter(f, instr).run(); }

}  // namespace isokern::llvm
