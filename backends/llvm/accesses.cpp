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
    return ir::is_shuffled(step) && step.imm != 0 ? std::optional(static_cast<int64_t>(step.imm)) : std::nullopt;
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

  /// Transposes each square of `rows`, whose number is the side of one.
  std::vector<Operand> transposed(std::vector<Operand> rows) {
    const int side = static_cast<int>(rows.size());
    for (int round = 1; round < side; round *= 2) {
      std::vector<Operand> next;
      next.reserve(rows.size());
      for (size_t k = 0; k < rows.size(); ++k)
        next.push_back(zipped(rows[k / 2], rows[(k + rows.size()) / 2], side, k % 2 == 1));
      rows = std::move(next);
    }
    return rows;
  }

  /// In each block of `side` lanes, the lower or the upper halves of `a` and `b` in turn.
  Operand zipped(const Operand& a, const Operand& b, int side, bool is_upper) {
    return f_.shuffle(a, b, a.lanes, [&](int n) {
      return n % 2 * a.lanes + n / side * side + (is_upper ? side / 2 : 0) + n % side / 2;
    });
  }

  /// Loads each lane's record whole, from `address_of(lane)`, and gives one row of their transposed squares. LLVM
  /// merges what the members share.
  template <class Address>
  Operand load_member(const Address& address_of) {
    const int side = ir::count_grouped(instr_.type);
    const int count = static_cast<int>(f_.kernel[instr_.args.end()[-2]].imm);
    const int member = static_cast<int>(f_.kernel[instr_.args.back()].imm);
    std::vector<Operand> rows;
    for (int first = 0; first < side; ++first) {
      std::vector<Operand> pieces;
      for (int lane = first; lane < instr_.lanes; lane += side) {
        const Operand record = load(element_.with_lanes(count), address_of(lane));
        pieces.push_back(f_.shuffle(record, record, side, [&](int k) { return k < count ? k : -1; }));
      }
      for (size_t k = 0; k + 1 < pieces.size(); k += 2)
        pieces.push_back(f_.shuffle(pieces[k], pieces[k + 1], 2 * pieces[k].lanes, [](int n) { return n; }));
      rows.push_back(pieces.back());
    }
    for (size_t half = rows.size() / 2; half > 0; half /= 2) {
      for (size_t k = 0; k < half; ++k) rows[k] = zipped(rows[k], rows[k + half], side, (size_t(member) & half) != 0);
    }
    return rows[0];
  }

  Operand gather_member(const Operand& offsets) {
    const int lanes = instr_.lanes;
    const std::string pointers = fmt::format("<{} x ptr>", lanes);
    std::string at = address(offsets);
    if (is_masked()) {
      const Operand zeros = f_.add({}, "getelementptr i8, ptr @zero, <{} x i32> zeroinitializer", lanes);
      at = f_.add({}, "select {0}, {1} {2}, {1} {3}", f_.predicate(instr_.args[1], lanes).typed(), pointers, at,
                  zeros.name)
               .name;
    }
    return load_member([&](int lane) { return f_.add({}, "extractelement {} {}, i32 {}", pointers, at, lane).name; });
  }

  Operand lane_offset(const Operand& offset, int lane) {
    return f_.binary("add", offset, f_.binary("mul", operand(2), integer(64, lane)));
  }

  Operand strided_offsets(const Operand& offset) {
    const Operand index = print_arithmetic(f_, {.op = Op::lane_index, .type = ir::Type::i64, .lanes = instr_.lanes});
    return f_.binary("add", f_.binary("mul", index, operand(2)), offset);
  }

  /// Keeps the earlier lanes of `result`, and adds those whose elements lie in `piece`, which starts at `first`.
  Operand with_lanes_from(const Operand& piece, int first, int step, const Operand& result) {
    return f_.shuffle(result, piece, piece.lanes, [&](int k) {
      const int position = k * step - first;
      return position < 0 ? k : position < piece.lanes ? piece.lanes + position : -1;
    });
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
      result = with_lanes_from(piece, first, step, result);
    }
    return result;
  }

  /// Loads the vectors that cover the lanes' elements, each under the mask of the lanes that lie in it. An element
  /// between those of two lanes is not read.
  Operand load_by_masked_shuffles(const Operand& offset, int step) {
    const int lanes = instr_.lanes;
    const Operand mask = f_.predicate(instr_.args[1], lanes);
    Operand none = mask;
    none.name = "zeroinitializer";
    Operand result = vector_;
    result.name = "poison";
    for (int first = 0; first < step * lanes; first += lanes) {
      const Operand own =
          f_.shuffle(mask, none, lanes, [&](int k) { return (first + k) % step == 0 ? (first + k) / step : lanes; });
      const Operand piece = masked("load", "ptr", address(offset, first), own, std::nullopt);
      result = with_lanes_from(piece, first, step, result);
    }
    return result;
  }

  Operand load_lanes(const Operand& offset) {
    if (instr_.args.size() > 3) {
      // Each lane's address is then a constant away from one that all records of its row share.
      const auto [base, constant] = ir::split_constant(f_.kernel, instr_.args[0]);
      const Operand start = base == UINT32_MAX ? integer(64, 0) : f_.value(base);
      return load_member([&, more = constant](int lane) {
        return f_.add({}, "getelementptr {}, ptr {}, i64 {}", element_.type(), address(lane_offset(start, lane)), more)
            .name;
      });
    }
    const std::optional<int64_t> known = step();
    if (known && std::abs(*known) == 1) return reversed_if(*known < 0, consecutive(offset, *known < 0, std::nullopt));
    const auto plain = [&] { return known ? load_by_shuffles(offset, static_cast<int>(*known)) : load_each(offset); };
    const auto partial = [&] { return by_offsets(strided_offsets(offset)); };
    if (!is_masked()) return plain();
    if (!f_.unit.has_mask_registers) return by_fullness(plain, partial);
    return known > 0 && known <= ir::max_masked_step ? load_by_masked_shuffles(offset, static_cast<int>(*known))
                                                     : partial();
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
      std::vector<Operand> pairs;
      for (size_t k = 0; k < parts.size(); k += 2) {
        pairs.push_back(f_.shuffle(
            parts[k], parts[std::min(k + 1, parts.size() - 1)], 2 * together * lanes,
            [&](int n) { return n / together % 2 * together * lanes + n / (2 * together) * together + n % together; }));
      }
      parts = std::move(pairs);
    }
    const auto without_gaps = [&](int n) { return n / count * together + n % count; };
    return store(f_.shuffle(parts[0], parts[0], count * lanes, without_gaps), address(offset));
  }

  /// Transposes the squares of the vectors, which gives each lane's neighbours in one piece.
  Operand store_transposed(const Operand& offset) {
    std::vector<Operand> rows;
    for (const ir::Value v : std::span(instr_.args).subspan(3)) rows.push_back(f_.spread(v, instr_.lanes));
    const int side = static_cast<int>(rows.size());
    rows = transposed(std::move(rows));
    for (int lane = 0; lane < instr_.lanes; ++lane) {
      const Operand& row = rows[static_cast<size_t>(lane % side)];
      store(f_.shuffle(row, row, side, [&](int n) { return lane / side * side + n; }),
            address(lane_offset(offset, lane)));
    }
    return {};
  }

  Operand store_lanes(const Operand& offset) {
    const std::optional<int64_t> known = step();
    if (instr_.args.size() > 4) return known ? store_interleaved(offset) : store_transposed(offset);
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

Operand print_access(Function& f, const ir::Instr& instr) { return AccessPrinter(f, instr).run(); }

}  // namespace isokern::llvm
