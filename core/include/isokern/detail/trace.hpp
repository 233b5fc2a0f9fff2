// The calls through which the templates of the kernel language write to the calling thread's tape.
#pragma once

#include <cstdint>
#include <isokern/detail/export.hpp>
#include <isokern/detail/op.hpp>
#include <isokern/detail/type.hpp>
#include <isokern/location.hpp>
#include <isokern/shape.hpp>
#include <memory>
#include <span>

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
ISOKERN_API Handle coordinate(const Handle& index, int rank, int64_t axis, Location where);

/// Makes `where` the line that later errors name. Throws outside a kernel.
ISOKERN_API void visit(const char* operation, Location where);

struct Subscripts {
  std::span<const Handle> values;
  bool linear;
  Location where;
};

/// An element, and room for the Val that stands for it until the launch ends.
struct ElementSlot {
  void* storage;
  Handle handle;
};

ISOKERN_API ElementSlot array_element(const std::shared_ptr<const View>& view, Type type, const Subscripts& at);
ISOKERN_API ElementSlot local_element(const Handle& local, const Shape& shape, Type type, const Subscripts& at);
ISOKERN_API Handle declare_local(Type type, const Shape& shape, Location where);

ISOKERN_API void exit_if(Op op, const Handle& condition, Location where);

/// An open branch or loop. Destroying it unclosed makes the launch throw.
class ISOKERN_API Region {
 public:
  /// `op` is if_ (with its condition), loop, or range (with start, stop and step).
  Region(Op op, std::span<const Handle> operands, Location where);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  [[nodiscard]] bool open() const { return open_; }
  [[nodiscard]] Handle counter() const;
  void otherwise();
  void close_branch();
  /// Ends a pass over a loop's body. The loop stays open if the body must be traced again, for comparison.
  void end_pass();

 private:
  Location where_;
  uint32_t node_ = 0;
  uint32_t depth_ = 0;
  bool open_ = true;
};

}  // namespace isokern::detail
