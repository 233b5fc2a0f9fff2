#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/compiler/emit/division.hpp"
#include "core/compiler/lower/lower.hpp"

namespace isokern::ir {
namespace {

/// An element's offset, and whether its subscripts are in range.
struct Address {
  Value offset;
  Value valid;
};

class Resolver {
 public:
  Resolver(const Kernel& source, const AccessPatterns& patterns, const LayoutKey& layout,
           std::span<const ScalarClass> scalars)
      : source_(source), patterns_(patterns), layout_(layout), scalars_(scalars), b_(source, Stage::addressed) {
    std::vector<ArrayInfo>& arrays = b_.kernel().arrays;
    b_.kernel().narrow = layout.narrow;
    for (size_t k = 0; k < arrays.size(); ++k) {
      if (arrays[k].type == Type::boolean) arrays[k].type = Type::u8;
      if (arrays[k].space != Space::device) continue;
      arrays[k].aliased = layout.arrays[k].aliased;
      arrays[k].aligned = layout.arrays[k].aligned;
    }
    for (size_t k = 0; k < layout.arrays.size(); ++k) {
      const RecordMember& member = layout.arrays[k].member;
      if (member.first < 0) continue;
      ArrayInfo& first = arrays[static_cast<size_t>(member.first)];
      if (member.offset == 0) {
        first.record = member.record;
        first.is_padded = member.is_padded;
        continue;
      }
      if (first.type != arrays[k].type) first.type = unsigned_of(first.type);
      first.written = std::exchange(arrays[k].written, false) || first.written;
    }
    for (size_t k = 0; k < layout.patterns.size(); ++k) {
      if (layout.patterns[k].record == 0) continue;
      arrays[patterns.all[k].array].record = layout.patterns[k].record;
      arrays[patterns.all[k].array].is_padded = layout.patterns[k].aligned;
    }
  }

  Kernel run() {
    rewrite(source_, [&](Instr instr, Value old) {
      if (is_element_access(instr.op)) return access(instr, old);
      if (instr.op == Op::scalar) return scalar(instr);
      if (instr.op == Op::coordinate) return coordinate(instr.args[0], static_cast<int>(instr.imm));
      if (instr.op == Op::extent) return launch_extent(static_cast<int>(instr.imm));
      return b_.emit(std::move(instr));
    });
    return b_.finish();
  }

 private:
  Value integer(int64_t value) { return b_.integer(Type::i64, value); }
  Value position(size_t axis) { return b_.emit({Op::position, Type::i64, axis}); }

  [[nodiscard]] Argument count(uint32_t shape_arg, std::string name) const {
    return {.index = shape_arg, .name = std::move(name), .small = layout_.narrow};
  }

  Value scalar(const Instr& instr) {
    const ScalarClass& known = scalars_[instr.imm];
    if (known.kind == ScalarClass::Kind::constant) return b_.bits(instr.type, known.value);
    // No device compiler sees a parameter narrower than 32 bits.
    const Type passed = bytes(instr.type) < 4 ? Type::i32 : instr.type;
    return b_.cast(instr.type, b_.argument({.type = passed,
                                            .source = Argument::Source::scalar,
                                            .index = static_cast<uint32_t>(instr.imm),
                                            .name = fmt::format("s{}", instr.imm),
                                            .small = known.kind == ScalarClass::Kind::small}));
  }

  Value coordinate(Value index, int axis) {
    if (b_[index].op == Op::item) {
      const auto kept = std::ranges::find(layout_.axes, axis);
      if (kept != layout_.axes.end()) return position(static_cast<size_t>(kept - layout_.axes.begin()));
    }
    std::vector<Value> extents;
    extents.reserve(static_cast<size_t>(source_.rank));
    for (int d = 0; d < source_.rank; ++d) extents.push_back(launch_extent(d));
    return coordinate_of(b_, index, extents, static_cast<size_t>(axis));
  }

  Value launch_extent(int axis) { return b_.argument(count(shape_arg::shape(axis), fmt::format("shape{}", axis))); }

  Value access(const Instr& instr, Value old) {
    const ArrayInfo& array = source_.arrays[instr.imm];
    Address address =
        array.space != Space::device ? local_address(array, instr) : device_address(patterns_.of_access[old], instr);
    const Type own = array.type == Type::boolean ? Type::u8 : array.type;
    Instr result{.imm = instr.imm, .part = instr.part, .line = instr.line};
    if (array.space == Space::device && layout_.arrays[instr.imm].member.first >= 0) {
      const RecordMember& member = layout_.arrays[instr.imm].member;
      result.imm = static_cast<uint64_t>(member.first);
      address.offset = b_.op(Op::add, address.offset, integer(member.offset));
    }
    const Type stored = b_.kernel().arrays[result.imm].type;
    result.args = {address.offset};
    if (is_element_atomic(instr.op)) {
      result.op = Op::atomic;
      result.type = instr.type;
      result.atomic = instr.atomic;
      result.args.insert(result.args.end(), instr.args.end() - static_cast<ptrdiff_t>(operand_count(instr.atomic)),
                         instr.args.end());
      return b_.emit(std::move(result));
    }
    const auto as = [&](Type type, Value value) { return b_.type(value) == type ? value : b_.bit_cast(type, value); };
    if (is_element_store(instr.op)) {
      result.op = Op::store;
      result.args.push_back(as(stored, b_.cast(own, instr.args.back())));
      return b_.emit(std::move(result));
    }
    result.op = patterns_.speculative[old] ? Op::load_if : Op::load;
    result.type = stored;
    if (patterns_.speculative[old]) result.args.push_back(address.valid);
    return b_.cast(instr.type, as(own, b_.emit(std::move(result))));
  }

  Address origin() { return {integer(0), b_.bits(Type::boolean, 1)}; }

  void advance(Address& address, Value index, Value stride) {
    address.offset = b_.op(Op::add, address.offset, b_.op(Op::mul, index, stride));
  }

  void bound(Address& address, Value index, Value extent) {
    address.valid = b_.op(Op::bit_and, address.valid, b_.op(Op::le, integer(0), index));
    address.valid = b_.op(Op::bit_and, address.valid, b_.op(Op::lt, index, extent));
  }

  Address local_address(const ArrayInfo& array, const Instr& instr) {
    const std::vector<int64_t> extents = is_linear_access(instr.op) ? std::vector{array.local_size()} : array.extents;
    Address address = origin();
    int64_t stride = array.local_size();
    for (size_t d = 0; d < extents.size(); ++d) {
      stride /= extents[d];
      advance(address, instr.args[d], integer(stride));
      bound(address, instr.args[d], integer(extents[d]));
    }
    return address;
  }

  Value stride(uint32_t pattern, uint32_t axis) {
    const PatternLayout& layout = layout_.patterns[pattern];
    if ((layout.unit_axes >> axis & 1) != 0) return integer(1);
    if (layout.is_broadcast && axis + 1 == layout.rank) return integer(0);
    if (std::cmp_equal(axis, layout.known_axis)) return integer(layout.known_stride);
    if (layout.record != 0 && axis + 2 == layout.rank) return integer(layout.record);
    const ArrayInfo& array = source_.arrays[patterns_.all[pattern].array];
    const int multiple = layout.aligned ? wide_bytes / (bytes(array.type) * array.pitch) : 1;
    return b_.argument(
        {.index = layout.stride_arg(axis), .name = fmt::format("r{}_stride{}", pattern, axis), .multiple = multiple});
  }

  [[nodiscard]] Argument extent(uint32_t pattern, uint32_t axis) const {
    return count(layout_.patterns[pattern].extent_arg(axis), fmt::format("r{}_extent{}", pattern, axis));
  }

  Address device_address(uint32_t pattern, const Instr& access) {
    const std::span<const Value> indices = subscripts(access);
    const PatternLayout& layout = layout_.patterns[pattern];
    if (!layout.is_affine && patterns_.all[pattern].linear) return linear_address(pattern, indices[0]);
    Address address = origin();
    for (uint32_t d = 0; d < layout.rank; ++d) {
      const Value index = layout.is_affine ? position(d) : indices[d];
      advance(address, index, stride(pattern, d));
      const bool is_proven = d < 32 && (access.proven_axes >> d & 1) != 0;
      if (!layout.is_affine && !is_proven) bound(address, index, b_.argument(extent(pattern, d)));
    }
    return address;
  }

  Address linear_address(uint32_t pattern, Value index) {
    const PatternLayout& layout = layout_.patterns[pattern];
    Address address = origin();
    bound(address, index, b_.argument(count(layout.size_arg(), fmt::format("r{}_size", pattern))));
    for (uint32_t d = layout.rank - 1U; d > 0; --d) {
      const Quotient parts = divide(b_, b_.cast(layout_.number_type(), index), extent(pattern, d));
      advance(address, b_.cast(Type::i64, parts.remainder), stride(pattern, d));
      index = b_.cast(Type::i64, parts.quotient);
    }
    advance(address, index, stride(pattern, 0));
    return address;
  }

  const Kernel& source_;
  const AccessPatterns& patterns_;
  const LayoutKey& layout_;
  std::span<const ScalarClass> scalars_;
  Builder b_;
};

}  // namespace

Kernel resolve_addresses(const Kernel& kernel, const AccessPatterns& patterns, const LayoutKey& layout,
                         std::span<const ScalarClass> scalars) {
  return Resolver(kernel, patterns, layout, scalars).run();
}

}  // namespace isokern::ir
