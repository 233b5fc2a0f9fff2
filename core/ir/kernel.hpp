// The IR: a flat list of instructions in SSA form, in which regions are bracketed (`if` ... `else` ... `end`).
// A value is visible from its instruction to the end of its region; `variable`s carry values out and around loops.
#pragma once

#include <cstdint>
#include <isokern/location.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/ir/ops.hpp"
#include "core/ir/schedule.hpp"

namespace isokern::ir {

/// The position of an instruction in Kernel::code, standing for its result.
using Value = uint32_t;

/// For profilers: the position in KernelHeader::lines of an instruction's line, plus one. With 0, it is that of the
/// instruction before. Instructions that differ only in their lines are equal.
struct Line {
  uint32_t number = 0;

  bool operator==(const Line& /*other*/) const { return true; }
};

struct Instr {
  Op op = Op::end;
  Type type = Type::none;
  uint64_t imm = 0;
  std::vector<Value> args = {};
  uint32_t site = 0;  // which of the launch's source lines it is on, if that is known
  uint8_t part = 0;   // an access to a complex array, once expanded: 1 for the imaginary part
  Atomic atomic = Atomic::none;
  /// An element access that is known to be in range, so that it needs no check and no predicate. Or a widening cast
  /// whose operand does not wrap between the items of a vector. Or a shuffle whose operands hold no value from out of
  /// range, even in an item that is masked off.
  bool in_range = false;
  /// An element load that has been found speculative, and must stay so. Or a gather or a scatter that is made only
  /// where lanes that are mostly consecutive are not.
  bool may_stray = false;
  Line line = {};
  uint32_t proven_axes = 0;  // a speculative load: a bit for each subscript that its predicate need not test
  /// The items that it works on at once. An operand has as many, or else one, which serves them all.
  uint8_t lanes = 1;

  bool operator==(const Instr&) const = default;
};

/// Whether the instruction opens a rare branch, which few items take: the slow path of a function's definition, or the
/// report of a failed bounds check. Such a branch has no `else`, touches no array of the user's, and is skipped if its
/// condition comes from a read out of range.
inline bool is_rare(const Instr& instr) { return instr.op == Op::if_ && instr.imm != 0; }

/// Whether a barrier belongs to a collective or a report. Such a barrier orders only their own memory.
inline bool is_internal(const Instr& barrier) { return barrier.imm == 1; }

/// The immediate of a barrier for which only the max_subgroup items of a warp wait. It needs a target with shuffles.
inline constexpr uint64_t warp_barrier = 2;

/// Whether the instruction opens a lowered loop over items, none of whose iterations reads what another writes.
inline bool is_independent(const Instr& instr) { return instr.op == Op::range && instr.imm != 0; }

/// Whether the instruction ends an item that has failed a bounds check. Going on is safe too, but for the item's loops,
/// which might never end, and its prints.
inline bool is_failure_exit(const Instr& instr) { return instr.op == Op::return_if && instr.imm != 0; }

/// Whether the instruction opens a loop that ends whatever other items do, although it has an atomic.
inline bool is_retry_loop(const Instr& instr) { return instr.op == Op::loop && instr.imm != 0; }

/// How the depth of nested regions changes at an operation.
constexpr int depth_change(Op op) { return opens_region(op) ? 1 : op == Op::end ? -1 : 0; }

/// Whether the instruction of an addressed or lowered kernel loads one element.
inline bool is_load(const Instr& instr) { return instr.op == Op::load || instr.op == Op::load_if; }

/// Whether the instruction is needed even if its value is not.
inline bool has_effect(const Instr& instr) {
  return instr.type == Type::none || instr.op == Op::range || is_atomic(instr.op);
}

/// The index or the coordinates of an element access.
inline std::span<const Value> subscripts(const Instr& access) {
  return std::span(access.args)
      .first(access.args.size() - (is_element_store(access.op) ? 1 : operand_count(access.atomic)));
}

enum class Space : uint8_t { device, shared, local };

struct ArrayInfo {
  Type type = Type::none;
  Space space = Space::device;
  int rank = 0;
  std::vector<int64_t> extents = {};  // only for a local or shared array
  bool written = false;
  bool aliased = true;       // the array may overlap another, and one of them is written
  bool aligned = false;      // its first element is at a multiple of wide_bytes
  int width = 0;             // the width of its vector accesses; 0 if that follows from Schedule::vector_width
  int record = 0;            // if it holds the members of records, their length in elements
  bool is_padded = false;    // a vector load may take elements of a record that are no part of the array
  bool nontemporal = false;  // on a CPU: its one store is to bypass the caches
  bool internal = false;     // the array is the library's own, so it needs no bounds checks
  // For messages: the element type that the user gave, and the line that declares a local or shared array.
  Type declared = type;
  uint32_t site = 0;
  // Once expanded, a complex array has the type of its parts.
  int parts = 1;
  /// For a complex array, the parts from one offset to the next: 2, but 1 in a struct whose size is no multiple of the
  /// number's.
  int pitch = 1;

  [[nodiscard]] int64_t local_size() const {
    int64_t size = 1;
    for (const int64_t extent : extents) size *= extent;
    return size;
  }
  [[nodiscard]] int64_t local_bytes() const { return local_size() * parts * bytes(type); }
  [[nodiscard]] bool is_never_written() const { return space == Space::local && !written && !internal; }
  bool operator==(const ArrayInfo&) const = default;
};

/// The size of the widest access that a GPU thread can make.
inline constexpr int wide_bytes = 16;

/// The sums that one item gives to a unit_mma, and gets from it.
inline constexpr int unit_sums = 4;

/// The most items in a subgroup (an ik::Tile). No GPU has narrower warps.
inline constexpr int max_subgroup = 32;

/// A number that the host works out for each launch.
struct Argument {
  enum class Source : uint8_t { scalar, shape };               // a host number of the lambda, or a shape argument
  enum class Transform : uint8_t { none, multiplier, shift };  // the last two are for dividing by the number

  Type type = Type::i64;
  Source source = Source::shape;
  uint32_t index = 0;
  std::string name = {};
  bool small = false;  // known to be in [0, 2^31)
  int multiple = 1;    // known to be a multiple of this power of two
  Transform transform = Transform::none;
};

/// One 64-bit word that the host passes to a lowered kernel.
struct Parameter {
  enum class Kind : uint8_t {
    pointer,   // array `index`: its first element's address, or its buffer where there are no addresses
    offset,    // array `index`: the bytes from its buffer to its first element
    argument,  // argument `index`
    table,     // the buffer that holds the spilled parameters, and the arrays too if they are staged
  };

  Kind kind;
  uint32_t index;
};

/// How a kernel that prints, checks or has bounds checks reaches the host.
struct Reports {
  uint32_t log = 0;  // an array, laid out as in core/ir/log_format.hpp
  /// The index of a host number that tells this launch from others. The size and the extents of each device array
  /// follow it.
  uint32_t first_scalar = 0;
};

/// An array in shared memory that takes the atomics on a device array: see privatization.cpp.
struct PrivateCopy {
  uint64_t original;
  uint64_t array;
  Atomic kind;
  int slots;
  int replicas;   // of each slot, among which the threads of a warp are dealt out
  bool is_split;  // the array holds the low halves of 64-bit sums, and then the high ones
};

/// Everything of a kernel but its code. A pass starts its result from a copy of the whole of it. Once the code is
/// compiled, it is all that a launch needs.
struct KernelHeader {
  std::string name = {};  // a C identifier
  Stage stage = Stage::traced;
  int rank = 0;
  int group_size = 0;  // 0 if the items are not in groups
  std::vector<int64_t> group = {};
  int lanes_per_item = 0;  // if the groups only serve parallel loops, their items for each of the user's
  std::optional<Reports> reports = {};
  std::vector<ArrayInfo> arrays = {};  // device arrays come first
  std::vector<Argument> arguments = {};
  /// Empty unless a profiler or a dump needs the user's lines. The last is that of the launch.
  std::vector<Location> lines = {};
  bool cites_lines = false;  // whether generated code names them

  // Set by lowering.
  bool narrow = false;  // as in LayoutKey
  int64_t cost = 0;     // a guess at the operations that one item, or one whole tile on a CPU, executes
  Schedule schedule = {};
  std::vector<PrivateCopy> private_copies = {};
  std::vector<Parameter> parameters = {};
  std::vector<Parameter> spilled = {};
  bool staged = false;  // too many buffers to pass: the arrays are copied into the table and back

  /// The elements in a vector access to an array.
  [[nodiscard]] int width(size_t array) const {
    return arrays[array].width > 0 ? arrays[array].width : schedule.vector_width * arrays[array].parts;
  }
};

struct Kernel : KernelHeader {
  std::vector<Instr> code = {};

  [[nodiscard]] const Instr& operator[](Value value) const { return code[value]; }
  [[nodiscard]] Value size() const { return static_cast<Value>(code.size()); }
};

/// For a region's opener, its `else` or `end`; for an `else`, its `end`; for an `end`, its opener.
std::vector<Value> match_regions(const Kernel& kernel);

/// The last instruction of the statement that starts at `first`: itself, or the `end` of the region that it opens.
Value end_of(const Kernel& kernel, const std::vector<Value>& match, Value first);

/// Whether the instruction is a coordinate of the item itself, and not of an index computed from it.
inline bool is_own_coordinate(const Kernel& kernel, const Instr& instr) {
  return instr.op == Op::coordinate && kernel[instr.args[0]].op == Op::item;
}

/// The members of a pack, or any other value alone.
std::vector<Value> members_of_pack(const Kernel& kernel, Value value);

bool uses(const Kernel& kernel, Op op);
bool uses(const Kernel& kernel, Type type);

/// The type of a parameter: its argument's type if it is an argument, and else u64.
Type parameter_type(const KernelHeader& kernel, const Parameter& parameter);

/// The bytes of an item's local arrays, or of a group's shared ones.
int64_t declared_bytes(const Kernel& kernel, Space space);

/// The most bytes of variables that any outermost loop changes and that outlive it.
int64_t carried_bytes(const Kernel& kernel);

/// Whether the instruction of a lowered kernel without groups is a range that starts at a number from memory, and whose
/// short, straight body gathers: it loads at an index that it has loaded. Such a loop mostly waits for memory.
bool is_sparse_row_loop(const Kernel& kernel, Value loop);

/// Throws InternalError unless the kernel is well formed for its stage.
void verify(const Kernel& kernel);

/// The kernel as text. Two kernels with the same text behave alike.
std::string print(const Kernel& kernel);

// Canonicalisation, which makes kernels equal if they differ only in the order in which the host's compiler evaluated
// operands.

/// Every instruction, with effects in their order, and those between two effects in the order in which they are needed.
std::vector<Value> canonical_order(const Kernel& kernel);

/// The numbers of the arrays, sorted by their first use in `order`. Device arrays stay first.
std::vector<uint32_t> arrays_by_first_use(const Kernel& kernel, const std::vector<Value>& order);

/// The key of a lowered kernel. Two kernels with the same key take the same parameters and behave alike, so they can
/// share code.
std::string key(const Kernel& kernel);

}  // namespace isokern::ir
