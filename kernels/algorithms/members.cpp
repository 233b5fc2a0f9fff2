#include "kernels/algorithms/members.hpp"

#include <algorithm>

#include "core/expr/tracking.hpp"
#include "kernels/algorithms/common.hpp"

namespace isokern::detail {
namespace {

/// The handles of up to 5 coordinates.
class CoordinateHandles {
 public:
  explicit CoordinateHandles(std::initializer_list<Int> coordinates) : count_(coordinates.size()) {
    std::ranges::transform(coordinates, handles_.begin(), &Int::handle);
  }
  [[nodiscard]] Subscripts subscripts(Location where, bool in_range) const {
    return {{handles_.data(), count_}, count_ == 1, where, in_range};
  }

 private:
  std::array<Handle, 5> handles_{};
  size_t count_;
};

}  // namespace

Handles member_handles(MemberSpan values) {
  Handles handles(values.size());
  std::ranges::transform(values, handles.begin(), &Term::handle);
  return handles;
}

Members zero_members(std::span<const Type> types) {
  Members members;
  members.reserve(types.size());
  for (const Type type : types) members.emplace_back(zero(type, Location::here()));
  return members;
}

Members read_members(MemberSpan values) {
  Members members;
  members.reserve(values.size());
  for (const Term& value : values) members.push_back(value.read());
  return members;
}

void write_members(MemberSpan variables, MemberSpan values) {
  for (size_t k = 0; k < variables.size(); ++k) variables[k].write(values[k]);
}

Members members_from(std::span<const Handle> handles) { return Members(handles.begin(), handles.end()); }

int64_t bytes_of(std::span<const Type> types) {
  int64_t bytes = 0;
  for (const Type type : types) bytes += ir::bytes(type);
  return bytes;
}

Combiner Combiner::of(std::vector<Type> types, Combine combine) {
  if (types.size() == 1 && combine.is_built_in) return of(types[0], combine.op);
  const auto apply = [combine](MemberSpan left, MemberSpan right) {
    return members_from(combine.apply(member_handles(left), member_handles(right)));
  };
  return {std::move(types), apply, combine.is_built_in};
}

Combiner Combiner::of(Type type, Op op) {
  if (type == Type::boolean) op = op == Op::max ? Op::bit_or : Op::bit_and;
  return {{type}, [op](MemberSpan left, MemberSpan right) { return Members{call(op, left[0], right[0])}; }, true, op};
}

Members Combiner::apply_if(const Val<bool>& is_real, MemberSpan left, MemberSpan right, MemberSpan otherwise) const {
  if (is_built_in) {
    Members result = apply(left, right);
    for (size_t k = 0; k < result.size(); ++k) result[k] = choose(Term(is_real), result[k], otherwise[k]);
    return result;
  }
  Members result = read_members(otherwise);
  if_(is_real, [&] { write_members(result, apply(left, right)); });
  return result;
}

void read_element(const Formula& formula, std::initializer_list<Int> coordinates, Location where, Members& members,
                  bool in_range) {
  Handles handles;
  members_of(formula, CoordinateHandles(coordinates).subscripts(where, in_range), handles);
  for (const Handle& handle : handles) members.emplace_back(handle);
}

Term reduce_among_items(const Group& g, int width, Op op, const Term& own, Location where) {
  Region function(Op::function, {}, where);
  const Term left(function.parameter(own.type(), 0));
  function.close_function(call(op, left, Term(function.parameter(own.type(), 1))).handle());
  return Term(collective(g.index().handle(), Op::reduce, own.type(), {&own.handle(), 1}, width, where));
}

void add_combiner(ArrayCall& call, const Formula& input, Combine combine) {
  call.add_word(static_cast<uint64_t>(combine.op) << 1 | (combine.is_built_in ? 1U : 0U));
  if (combine.op != Op::function) return;
  std::vector<Type> types = member_types(input);
  const size_t count = types.size();
  for (size_t k = 0; k < count; ++k) types.push_back(types[k]);
  call.add_function(types,
                    [&](std::span<const Handle> both) { return combine.apply(both.first(count), both.last(count)); });
}

MemberArrays MemberArrays::on_device(std::span<const Type> types, const Shape& shape, const Device& device,
                                     Location where) {
  MemberArrays arrays(types, shape, where);
  for (const Type type : types) arrays.views_.push_back(allocate(shape, ir::bytes(type), device, where));
  return arrays;
}

MemberArrays MemberArrays::declared(Op op, std::span<const Type> types, const Shape& shape, Location where) {
  MemberArrays arrays(types, shape, where);
  for (const Type type : types) arrays.declared_.push_back(declare_array(op, type, shape, where));
  return arrays;
}

MemberArrays MemberArrays::reshaped(const Shape& shape) const {
  MemberArrays result = *this;
  result.shape_ = shape;
  for (ViewPtr& view : result.views_) view = reshape(view, shape, where_);
  return result;
}

MemberArrays MemberArrays::unchecked() const {
  MemberArrays arrays = *this;
  arrays.in_range_ = true;
  return arrays;
}

std::vector<FormulaPtr> MemberArrays::formulas() const {
  return several(static_cast<int>(types_.size()),
                 [&](int k) { return formula_of(views_[size_t(k)], types_[size_t(k)]); });
}

Members MemberArrays::at(std::initializer_list<Int> coordinates) const {
  const CoordinateHandles handles(coordinates);
  const Subscripts subscripts = handles.subscripts(where_, in_range_);
  Members elements;
  elements.reserve(types_.size());
  for (size_t k = 0; k < types_.size(); ++k) {
    elements.emplace_back(views_.empty() ? declared_element(declared_[k], shape_, types_[k], subscripts).handle
                                         : array_element(views_[k], types_[k], subscripts).handle);
  }
  return elements;
}

FormulaPtr zipped(const char* operation, std::span<const FormulaPtr> members, Location where) {
  if (members.size() == 1) return members[0];
  for (const FormulaPtr& member : members) refuse_tracked(*member, "a reduction or a scan of a tuple", where);
  FunctionTrace trace(operation, {members.begin(), members.end()}, where);
  return trace.finish(several(static_cast<int>(members.size()), [&](int /*k*/) { return trace.next_parameter(); }));
}

}  // namespace isokern::detail
