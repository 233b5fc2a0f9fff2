// A call of the array library, which is traced only the first time that it meets formulas of a structure and layout.
#pragma once

#include "core/expr/formula.hpp"
#include "core/profile/profile.hpp"
#include "core/runtime/repeatable_call.hpp"

namespace isokern::detail {

/// A RepeatableCall whose inputs are formulas and functions. The profiler lists its kernels under its name.
class ArrayCall : public RepeatableCall {
 public:
  /// `name` must be a literal. `kind` tells calls of one name from each other, if they do different work.
  ArrayCall(const char* name, Location where, uint64_t kind = 0);

  using RepeatableCall::add;
  /// Adds a formula, which must outlive the call. Throws Error if one of its inputs has been written.
  void add(const Formula& formula);
  /// Adds a user's function, by tracing it on parameters of these types. A formula must have been added first.
  void add_function(std::span<const Type> types, Callback<std::vector<Handle>(std::span<const Handle>)> function);

  /// Runs the call, and gives the arrays that it has made.
  Results make_all(Callback<Results()> work);
  /// For work that makes one array.
  ViewPtr make(Callback<ViewPtr()> work) {
    return std::move(make_all([&] { return Results{work()}; })[0]);
  }

 private:
  using RepeatableCall::run;

  static constexpr size_t max_formula_nodes = 256;

  void add_node(const Formula& node);
  void add_fragment(const Fragment& fragment);
  void add_watched(const Watch& watch, const ViewPtr& view);

  profile::Span span_;
  size_t count_ = 0;
  std::array<const Formula*, max_formula_nodes> nodes_;  // the first `count_`, in the order in which they were added
};

}  // namespace isokern::detail
