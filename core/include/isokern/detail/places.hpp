// The calls through which the templates for structs, enums, Vecs and Mats write to the calling thread's tape.
//
// The handle of such a value names a place: a variable for each leaf, an element of an array, or the one of several
// parts of a place that a device value chooses. A part of a place is found by its offset in bytes.
#pragma once

#include <isokern/detail/callback.hpp>
#include <isokern/detail/leaves.hpp>
#include <isokern/detail/trace.hpp>

namespace isokern::detail {

/// Gives the handle of the next leaf of a value, which has the given type.
using LeafSource = Callback<Handle(Type)>;

/// The place whose leaves are the variables or elements that `next` gives, in order.
ISOKERN_API Handle assemble(LeafList leaves, LeafSource next);
/// The place of a struct whose members have given these new variables. Throws KernelError if they are not its leaves.
ISOKERN_API Handle assemble_members(LeafList leaves, std::span<const Handle> numbers);
/// New variables with the host value at `bytes`. Outside a kernel, it gives a handle that throws when used.
ISOKERN_API Handle place_literal(LeafList leaves, const void* bytes, Binding binding, Location where);
ISOKERN_API Handle copy_place(LeafList leaves, const Handle& source);
ISOKERN_API void assign_place(LeafList leaves, const Handle& target, const Handle& source);
/// An element of an array of structs.
ISOKERN_API Handle element_place(const std::shared_ptr<const View>& view, const Subscripts& at);

/// The part of `place` that starts at `offset`. It is a number of the type `type`, or with Type::none a place.
ISOKERN_API Handle part_at(const Handle& place, size_t offset, Type type);

/// The index of a component or a row: a Val, or else a host integer.
struct PartIndex {
  Handle handle = {};
  int64_t number = 0;
  bool is_symbolic = false;
  Location where;
};

/// As part_at, for one of the `count` parts of `size` bytes that `place` consists of. An index out of range is a
/// KernelError: at once if it is a host integer, and else as for an array.
ISOKERN_API Handle choose_part(const Handle& place, const PartIndex& index, int64_t count, size_t size, Type type);
/// New variables with entry `index` of a host table of `count` entries of `size` bytes.
ISOKERN_API Handle look_up(LeafList leaves, const void* entries, size_t count, size_t size, const PartIndex& index);
/// As record_select, for two places.
ISOKERN_API Handle select_place(const Decider& condition, LeafList leaves, const Handle& x, const Handle& y,
                                uint32_t last_argument, uint32_t operands_end);
/// Room for a Val that stands for a part or an element until the launch ends.
ISOKERN_API void* val_storage();

/// Traces `function`, which gives a place or else one number, and computes it at once with the bits that a kernel would
/// give. The leaves go to `result`. It may be called while a kernel is traced.
ISOKERN_API void evaluate_on_host(Callback<Handle()> function, LeafList leaves, bool is_place, void* result);

}  // namespace isokern::detail
