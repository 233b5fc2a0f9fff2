// The calls through which the templates of the kernel language write to the calling thread's tape.
#pragma once

#include <array>
#include <cstdint>
#include <isokern/detail/export.hpp>
#include <isokern/detail/op.hpp>
#include <isokern/detail/type.hpp>
#include <isokern/location.hpp>
#include <isokern/shape.hpp>
#include <memory>
#include <span>
#include <string_view>

namespace isokern::detail {

struct View;

/// Names a node of a tape.
struct Handle {
  uint64_t scope;    // the launch, branch or loop that made it; 0 for none
  const char* file;  // with `line`, the nearest known line when it was made
  uint32_t line;
  uint32_t node;
};

/// How a host number reaches the compiled kernel.
enum class Binding : uint8_t { automatic, constant, argument };

/// A host number: `type` is i64, u64, f32 or f64.
struct Number {
  uint64_t bits;
  Type type;
  Binding binding;
};

/// Records a variable that holds zero. Outside a kernel, it gives a handle that throws when used.
ISOKERN_API Handle zero(Type type, Location where);
/// Records a host number as a value of `type`. Throws KernelError if it is too large for that. Outside a kernel, it
/// gives a handle that throws when used.
ISOKERN_API Handle literal(Type type, Number number, Location where);
/// As `literal`, for a cast: a number that is too large for a float type becomes an infinity.
ISOKERN_API Handle rounded_literal(Type type, Number number, Location where);
/// As `literal`, for an operand of the next `apply`, which decides what a number outside a float type's range means.
ISOKERN_API Handle operand_literal(Type type, Number number, Location where);
/// As `operand_literal`, for a complex type.
ISOKERN_API Handle operand_literal(Type type, const std::array<Number, 2>& parts, Location where);

ISOKERN_API Handle copy(const Handle& source);
ISOKERN_API void assign(const Handle& target, const Handle& source);
ISOKERN_API void release(const Handle& handle) noexcept;

ISOKERN_API Handle apply(Op op, Type result, const Handle& a);
ISOKERN_API Handle apply(Op op, Type result, const Handle& a, const Handle& b);
ISOKERN_API Handle apply(Op op, Type result, const Handle& a, const Handle& b, const Handle& c);
ISOKERN_API Handle coordinate(Op op, const Handle& index, int rank, int64_t axis, Location where);

/// The number of nodes that have been recorded; 0 outside a kernel.
ISOKERN_API uint32_t tape_position();
/// `handle`, with the tape's position in place of its line. Throws unless it can be used here.
ISOKERN_API Handle with_position(const Handle& handle);

/// The operand that decides an ik::select, && or ||, and the tape's position once it had been evaluated.
struct Decider {
  Handle handle;
  uint32_t position;
  Location where;  // with a null file, the latest known line serves
};

/// Records a select, and throws if evaluating `x` or `y` had an effect. Compilers evaluate arguments in either order,
/// so the operands' nodes lie between the decider's position, `last_argument`, and `operands_end` if that is not 0.
ISOKERN_API Handle record_select(const Decider& condition, Type type, const Handle& x, const Handle& y,
                                 uint32_t last_argument, uint32_t operands_end);
/// Records && (`op` is bit_and) or || (bit_or), and throws if evaluating `right` had an effect.
ISOKERN_API Handle record_logical(Op op, const Decider& left, const Handle& right);

/// Throws if what has been recorded from `first` on has an effect, which a derivative of vectors would repeat.
ISOKERN_API void refuse_repeated_effects(uint32_t first, Location where);

/// Makes `where` the line that later errors name. Throws outside a kernel.
ISOKERN_API void visit(const char* operation, Location where);

/// The index of one element access: a row-major position if `linear`, else one coordinate for each axis.
struct Subscripts {
  std::span<const Handle> values;
  bool linear;
  Location where;
  bool in_range = false;  // the library's promise, so that the access needs no bounds check
};

/// An element, and room for the Val that stands for it until the launch ends.
struct ElementSlot {
  void* storage;
  Handle handle;
};

ISOKERN_API ElementSlot array_element(const std::shared_ptr<const View>& view, Type type, const Subscripts& at);
/// An element of a local or shared array. `copy` is 0 for the original array, or what `copy_local` gave.
ISOKERN_API ElementSlot declared_element(const Handle& array, const Shape& shape, Type type, const Subscripts& at,
                                         uint32_t copy = 0);
/// Notes that a Local is copied, and returns a number for the copy. `from` is that of the source, or 0 for the
/// original.
ISOKERN_API uint32_t copy_local(const Handle& array, uint32_t from);
/// Declares an array in the kernel; `op` is Op::local or Op::shared.
ISOKERN_API Handle declare_array(Op op, Type type, const Shape& shape, Location where);
ISOKERN_API Handle atomic(Atomic kind, const Handle& element, std::span<const Handle> operands, Location where);

/// Records the index that `op` names, such as the item's in its group. `launch` is the launch's own item, which must be
/// in scope.
ISOKERN_API Handle own_index(const Handle& launch, Op op, Location where);
/// Records a barrier or a collective over `width` items. `launch` is the launch's own item, which must be in scope.
ISOKERN_API Handle collective(const Handle& launch, Op op, Type result, std::span<const Handle> operands, int width,
                              Location where);
/// Records a tuple, for a collective or as the result of its combiner. It also stands for its first member.
ISOKERN_API Handle pack_tuple(std::span<const Handle> members);
/// Records member `k` of a combiner's parameter, or of the result of a collective.
ISOKERN_API Handle tuple_member(const Handle& tuple, uint32_t k, Type type);
/// Throws ShapeError unless a group of `group_size` can have tiles of `size`.
ISOKERN_API void check_tile(int64_t size, int group_size, Location where);

/// A value in a message: a Val, a host number, or with no type a string.
struct Shown {
  Type type = Type::none;
  bool symbolic = false;
  Handle handle = {};
  std::array<Number, 2> parts = {};
  std::string_view text = {};
  // If it is the first component of a Vec or a Mat, the extents of that. A Vec has no columns.
  size_t rows = 0;
  size_t columns = 0;
};

/// Records a check of `condition`, or if that is null a print.
ISOKERN_API void report(const Handle* condition, std::string_view format, std::span<const Shown> values,
                        Location where);

// A break_if in a C++ loop is recognised by its return address, so the compiler must not unroll that loop.
#if __has_attribute(noduplicate)
#define ISOKERN_NO_DUPLICATE __attribute__((noduplicate))
#else
#define ISOKERN_NO_DUPLICATE
#endif

/// Records a conditional exit from a loop or its iteration; `op` is Op::break_if or Op::continue_if.
ISOKERN_NO_DUPLICATE ISOKERN_API void leave_loop_if(Op op, const Handle& condition, Location where);
ISOKERN_API void leave_kernel_if(const Handle& condition, Location where);

#undef ISOKERN_NO_DUPLICATE

/// An open branch, loop or function. Destroying it unclosed makes the launch throw.
class ISOKERN_API Region {
 public:
  /// Opens a region. `op` is if_ (with its condition), loop, range (with start, stop and step), or function.
  Region(Op op, std::span<const Handle> operands, Location where);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  /// Whether the body, or the current side of a branch, is to be traced now. The checks of host variables skip some.
  [[nodiscard]] bool traces_body() const { return open_ && !skips_; }
  [[nodiscard]] Handle counter() const;
  /// Leaves an ik::while_ unless the condition holds.
  void leave_unless(const Handle& holds) const;
  void otherwise();
  void close_branch();
  [[nodiscard]] Handle parameter(Type type, uint32_t position) const;
  void close_function(const Handle& result);
  /// Ends an iteration of a loop. The loop stays open if its body is to be traced again, for comparison.
  void end_iteration();

 private:
  void repeat_or_close();

  Location where_;
  uint32_t node_ = 0;
  uint32_t depth_ = 0;
  bool open_ = true;
  bool skips_ = false;
};

}  // namespace isokern::detail
