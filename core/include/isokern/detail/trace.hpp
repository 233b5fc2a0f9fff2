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

/// Outside a kernel these two give a handle that throws when used.
ISOKERN_API Handle zero(Type type, Location where);
ISOKERN_API Handle literal(Type type, Number number, Location where);

ISOKERN_API Handle copy(const Handle& source);
ISOKERN_API void assign(const Handle& target, const Handle& source);
ISOKERN_API void release(const Handle& handle) noexcept;

ISOKERN_API Handle apply(Op op, Type result, const Handle& a);
ISOKERN_API Handle apply(Op op, Type result, const Handle& a, const Handle& b);
ISOKERN_API Handle apply(Op op, Type result, const Handle& a, const Handle& b, const Handle& c);
ISOKERN_API Handle coordinate(Op op, const Handle& index, int rank, int64_t axis, Location where);

/// Makes `where` the line that later errors name. Throws outside a kernel.
ISOKERN_API void visit(const char* operation, Location where);

struct Subscripts {
  std::span<const Handle> values;
  bool linear;
  Location where;
  bool in_range = false;  // a promise, which spares a read its guard
};

/// An element, and room for the Val that stands for it until the launch ends.
struct ElementSlot {
  void* storage;
  Handle handle;
};

ISOKERN_API ElementSlot array_element(const std::shared_ptr<const View>& view, Type type, const Subscripts& at);
ISOKERN_API ElementSlot declared_element(const Handle& array, const Shape& shape, Type type, const Subscripts& at);
/// `op` is local or shared.
ISOKERN_API Handle declare_array(Op op, Type type, const Shape& shape, Location where);
ISOKERN_API Handle atomic(Atomic kind, const Handle& element, std::span<const Handle> operands, Location where);

// In these two, `launch` is the launch's own item, which must be in scope.
ISOKERN_API Handle own_index(const Handle& launch, Op op, Location where);
ISOKERN_API Handle collective(const Handle& launch, Op op, Type result, std::span<const Handle> operands, int width,
                              Location where);
/// Throws ShapeError unless a group of `group_size` can have tiles of `size`.
ISOKERN_API void check_tile(int64_t size, int group_size, Location where);

/// A value in a message: a Val, a host number, or with no type a string.
struct Shown {
  Type type = Type::none;
  bool symbolic = false;
  Handle handle = {};
  std::array<Number, 2> parts = {};
  std::string_view text = {};
};

/// Records a check of `condition`, or if that is null a print.
ISOKERN_API void report(const Handle* condition, std::string_view format, std::span<const Shown> values,
                        Location where);

ISOKERN_API void exit_if(Op op, const Handle& condition, Location where);

/// An open branch, loop or function. Destroying it unclosed makes the launch throw.
class ISOKERN_API Region {
 public:
  /// `op` is if_ (with its condition), loop, range (with start, stop and step), or function.
  Region(Op op, std::span<const Handle> operands, Location where);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  [[nodiscard]] bool open() const { return open_; }
  [[nodiscard]] Handle counter() const;
  void otherwise();
  void close_branch();
  [[nodiscard]] Handle parameter(Type type, uint32_t position) const;
  void close_function(const Handle& result);
  /// Ends a pass over a loop's body. The loop stays open if the body must be traced again, for comparison.
  void end_pass();

 private:
  Location where_;
  uint32_t node_ = 0;
  uint32_t depth_ = 0;
  bool open_ = true;
};

}  // namespace isokern::detail
