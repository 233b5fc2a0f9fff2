// Tracing a function of elements, or of an index, into a Fragment and the formula node that applies it.
#include <algorithm>
#include <utility>

#include "core/autodiff/activity.hpp"
#include "core/expr/formula.hpp"
#include "core/expr/tracking.hpp"
#include "core/runtime/repeatable_call.hpp"
#include "core/support/fail.hpp"
#include "core/support/recent_table.hpp"
#include "core/trace/host_variables.hpp"
#include "core/trace/splice.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {
namespace {

/// The name of an operation for error messages. An operator cannot learn its own line, so its errors cite an operand's.
std::string title(const char* operation, bool has_own_line) {
  return has_own_line ? operation : fmt::format("{}, on what was made here", operation);
}

Shape broadcast_shape(const char* operation, bool has_own_line, std::span<const FormulaPtr> operands, Location where) {
  const Shape& largest =
      (*std::ranges::max_element(operands, {}, [](const FormulaPtr& each) { return each->shape.rank(); }))->shape;
  if (std::ranges::all_of(operands,
                          [&](const FormulaPtr& each) { return each->shape.rank() == 0 || each->shape == largest; }))
    return largest;
  std::vector<int64_t> extents;  // the last axis first
  for (const FormulaPtr& operand : operands) {
    const Shape& shape = operand->shape;
    const std::vector<int64_t> before(extents.rbegin(), extents.rend());
    extents.resize(std::max(extents.size(), static_cast<size_t>(shape.rank())), 1);
    for (int back = 1; back <= shape.rank(); ++back) {
      int64_t& extent = extents[static_cast<size_t>(back - 1)];
      if (extent == 1) extent = shape[-back];
      if (shape[-back] == extent || shape[-back] == 1) continue;
      fail<ShapeError>(where,
                       "{}: the shapes {} and {} do not broadcast; counted from the end, extents must be equal or 1",
                       title(operation, has_own_line), to_string(Shape(before)), to_string(shape));
    }
  }
  return {std::vector(extents.rbegin(), extents.rend()), where};
}

void require_pure(const TracedFunction& function, const char* operation, bool may_write, Location where) {
  if (function.ends_early) {
    fail<KernelError>(
        where, "{}: the function must give a value for every element, so it cannot use ik::return_if; use ik::cond",
        operation);
  }
  if (!may_write && function.writes_arrays) {
    fail<KernelError>(where,
                      "{}: the function writes an array, but an Expr may be evaluated at any time and any number of "
                      "times; use ik::launch",
                      operation);
  }
}

int64_t cost_of(const ir::Kernel& body) {
  int64_t cost = 0;
  for (const ir::Instr& instr : body.code) {
    const bool is_function = ir::info(instr.op).category == ir::Category::function;
    cost += is_function || ir::is_loop(instr.op) ? 30 : instr.args.empty() ? 0 : ir::is_complex(instr.type) ? 6 : 1;
  }
  return cost;
}

/// Gives a new node the gradient tape of its operands. An integer or a bool has no gradient, so such a node is an
/// untracked constant; if it holds the bits of a tracked float, this throws.
void track(Formula& formula, const Recording& recording, uint32_t result, Location where) {
  formula.gradient_tape = gradient_tape_of(formula.operands, where);
  if (formula.gradient_tape == nullptr || is_floating(formula.type)) return;
  for (uint32_t node = 0; node < recording.nodes.size(); ++node) {
    const Node& parameter = recording.nodes[node];
    if (parameter.kind != Node::Kind::instr || parameter.op != Op::parameter) continue;
    if (const char* const lost_in = Activity(recording, node, node).lost_in(result))
      refuse_tracked(*formula.operands[parameter.a], lost_in, where);
  }
  note_use(formula);
  formula.gradient_tape = nullptr;
  Untracker untrack;
  for (FormulaPtr& operand : formula.operands) operand = untrack(operand);
}

/// A number that is not 0, and that no other call gives.
uint64_t unique_number() {
  static std::atomic<uint64_t> given = 0;
  return given.fetch_add(1, std::memory_order_relaxed) + 1;
}

/// Decodes a recording that ends with a yield for each of its `results`.
std::shared_ptr<const TracedFunction> decode_function(const Recording& recording, size_t results) {
  const auto function = std::make_shared<TracedFunction>(TracedFunction{
      unique_number(), decode(recording.nodes), std::vector<ir::Value>(results), bindings_of(recording)});
  ir::Kernel& body = function->body;
  function->writes_arrays = std::ranges::any_of(recording.arrays, &ArrayUse::written);
  function->ends_early = ir::uses(body, Op::return_if);
  if (function->writes_arrays && !function->ends_early && ir::uses(body, Op::item))
    function->prover = std::make_unique<proof::Prover>(body);
  for (size_t k = results; k-- > 0; body.code.pop_back()) function->results[k] = body.code.back().args[0];
  function->cost = cost_of(body);
  return function;
}

/// A function that a thread has traced lately.
struct KnownFunction {
  Recording recording;  // only its nodes, sites and messages
  std::shared_ptr<const TracedFunction> function;
  /// For a function of an index: its operands when it was last traced, if their shape is set.
  std::optional<Shape> index_shape;
  std::vector<FormulaPtr> index_operands;
};

struct FunctionTracer {
  Tape tape;
  RecentTable<KnownFunction> known;

  /// Ends the tape's recording with the function's results, and looks the function up.
  KnownFunction& finish(std::span<const Handle> results) {
    // The results are read first, so that the code ends with nothing but their yields.
    const uint32_t yielded = tape.position();
    for (const Handle& result : results) copy(result);
    for (uint32_t k = 0; k < results.size(); ++k) tape.push({.op = Op::yield, .count = 1, .a = yielded + k});
    Tape::stop();
    tape.finish();

    const Recording& recording = tape.recording;
    // The host numbers of a call's input would be frozen in a new function that reads it.
    if (!recording.sources.empty()) RepeatableCall::spoil();
    const uint64_t hash = mix(hash_of(recording.nodes), recording.sites.empty() ? 0 : recording.sites.back().line);
    KnownFunction* const found = known.find(hash, [&](const KnownFunction& each) {
      return has_same_nodes(each.recording.nodes, recording.nodes) && each.recording.sites == recording.sites &&
             each.recording.messages == recording.messages;
    });
    if (found != nullptr) return *found;
    std::shared_ptr<const TracedFunction> function = decode_function(recording, results.size());
    return known.add(hash) = {{.nodes = recording.nodes,
                               .scalars = {},
                               .arrays = {},
                               .sites = recording.sites,
                               .messages = recording.messages},
                              std::move(function),
                              {},
                              {}};
  }

  /// The fragment of the function that has just been finished. It takes the tape's arrays.
  std::shared_ptr<Fragment> take_fragment(const KnownFunction& traced) {
    Recording& recording = tape.recording;
    auto fragment = std::make_shared<Fragment>(traced.function);
    if (!recording.scalars.empty()) {
      fragment->number = unique_number();
      fragment->recording.scalars = recording.scalars;
    }
    if (recording.sites.empty()) return fragment;  // so it has no arrays or messages either
    fragment->recording.arrays.assign(std::move_iterator(recording.arrays.begin()),
                                      std::move_iterator(recording.arrays.end()));
    fragment->recording.where = recording.where;
    fragment->recording.sites = recording.sites;
    fragment->recording.messages = recording.messages;
    return fragment;
  }
};

/// Cuts and broadcasts the operands of a new node, and returns their shape. `where` is as in FunctionTrace.
Shape prepare_operands(const char* operation, std::vector<FormulaPtr>& operands, Location where) {
  const bool has_own_line = where.file != nullptr;
  if (!has_own_line) where = operands[0]->where;
  if (Tape::active() != nullptr) require_host(("the array function " + title(operation, has_own_line)).c_str(), where);
  const Shape shape = broadcast_shape(operation, has_own_line, operands, where);
  for (FormulaPtr& operand : operands) {
    if (operand->kind != Formula::Kind::array || is_tracked(*operand)) operand = cut_if_large(operand, where);
    if (operand->shape == shape) continue;
    const bool is_scalar = operand->shape.rank() == 0 && operand->gradient_tape == nullptr;
    operand = is_scalar ? repeated(std::move(operand), shape) : broadcast(operand, shape, where);
  }
  return shape;
}

/// The node that applies a fragment to its operands. `device` is that of the fragment's own arrays, if it has any.
std::shared_ptr<Formula> applied(const char* operation, std::shared_ptr<const Fragment> fragment,
                                 std::vector<FormulaPtr> operands, DeviceState* device, Location where) {
  const TracedFunction& function = *fragment->function;
  auto result = std::make_shared<Formula>(Formula::Kind::apply, function.body[function.results[0]].type,
                                          fragment->shape, device, where);
  Formula& formula = *result;
  formula.reads_arrays = device != nullptr;
  formula.cost = function.cost;
  formula.fragment = std::move(fragment);
  formula.operands = std::move(operands);
  for (const FormulaPtr& operand : formula.operands) {
    if (operand->reads_arrays && formula.reads_arrays)
      require_one_device(operation, *formula.device, *operand->device, where);
    if (!formula.reads_arrays) formula.device = operand->device;
    formula.reads_arrays |= operand->reads_arrays;
    formula.cost = std::min<int64_t>(formula.cost + operand->cost, INT32_MAX);
    formula.depth = std::max(formula.depth, operand->depth + 1);
    formula.assignments = std::max(formula.assignments, assignments_in(*operand));
    formula.follows_cut |= operand->follows_cut;
  }
  for (FormulaPtr& operand : formula.operands) {
    if (operand->device != formula.device) operand = moved_to(*formula.device, operand, where);
  }
  return result;
}

const std::vector<FormulaPtr>& index_operands(KnownFunction& known, const Fragment& fragment, Location where) {
  const Shape& shape = fragment.shape;
  if (known.index_shape == shape) return known.index_operands;
  const std::vector<bool> used = fragment.used_index_operands();
  std::vector<FormulaPtr> operands;
  for (size_t k = 0; k < used.size(); ++k) {
    std::vector<int64_t> strides = k == 0 ? row_major_strides(shape) : std::vector<int64_t>(used.size() - 1);
    if (k > 0) strides[k - 1] = 1;
    operands.push_back(used[k] ? ramp(shape, std::move(strides), where) : nullptr);
  }
  known.index_shape = shape;
  return known.index_operands = std::move(operands);
}

}  // namespace

std::shared_ptr<const Fragment> trace_function(std::span<const Type> types,
                                               Callback<std::vector<Handle>(std::span<const Handle>)> function,
                                               const DeviceState& device, Location where) {
  const FunctionTrace trace("a function", {}, true, where);
  FunctionTracer& tracer = per_thread<FunctionTracer>();
  std::vector<Handle> results;
  const auto body = [&](const Handle& /*item*/) {
    std::vector<Handle> parameters;
    parameters.reserve(types.size());
    for (uint32_t k = 0; k < types.size(); ++k)
      parameters.push_back(tracer.tape.push({.op = Op::parameter, .type = types[k], .a = k}));
    results = function(parameters);
  };
  trace_checked(tracer.tape, body, function.code(), &device);
  return tracer.take_fragment(tracer.finish(results));
}

FormulaPtr FixedFunction::apply(const char* operation, std::vector<FormulaPtr>& operands, Location where) const {
  const TracedFunction* const code = __atomic_load_n(&code_, __ATOMIC_ACQUIRE);
  const auto has_tape = [](const FormulaPtr& operand) { return operand->gradient_tape != nullptr; };
  if (code == nullptr || std::ranges::any_of(operands, has_tape)) return nullptr;
  const Location line = where.file != nullptr ? where : operands[0]->where;
  auto fragment = std::make_shared<Fragment>(std::shared_ptr<const TracedFunction>(std::shared_ptr<void>(), code));
  fragment->shape = prepare_operands(operation, operands, where);
  return applied(operation, std::move(fragment), std::move(operands), nullptr, line);
}

void FixedFunction::learn(const Formula& formula) {
  const Fragment& fragment = *formula.fragment;
  if (!fragment.recording.scalars.empty() || !fragment.recording.sites.empty()) return;
  static auto& mutex = *new std::mutex;
  static auto& kept = *new std::vector<std::shared_ptr<const TracedFunction>>;
  const std::scoped_lock lock(mutex);
  if (code_ == nullptr) __atomic_store_n(&code_, kept.emplace_back(fragment.function).get(), __ATOMIC_RELEASE);
}

FunctionTrace::FunctionTrace(const char* operation, const Shape& shape, bool once, Location where)
    : operation_(operation), where_(where), shape_(shape), once_(once), tape_(&per_thread<FunctionTracer>().tape) {
  require_host(operation, where);
  tape_->start(where);
}

FunctionTrace::FunctionTrace(const char* operation, std::vector<FormulaPtr> operands, Location where)
    : operation_(operation),
      where_(where.file != nullptr ? where : operands[0]->where),
      operands_(std::move(operands)),
      tape_(&per_thread<FunctionTracer>().tape) {
  shape_ = prepare_operands(operation, operands_, where);
  tape_->start(where_);
}

FunctionTrace::~FunctionTrace() {
  Tape::stop();
  tape_->release_arrays();
}

Handle FunctionTrace::next_parameter() {
  if (operands_.empty())
    return tape_->push({.op = Op::item, .type = Type::i64, .a = static_cast<uint32_t>(shape_.rank())});
  const uint32_t position = parameters_++;
  return tape_->push({.op = Op::parameter, .type = operands_[position]->type, .a = position});
}

FormulaPtr FunctionTrace::record(Callback<std::vector<Handle>()> function) {
  std::vector<Handle> results;
  const auto body = [&](const Handle& /*item*/) {
    parameters_ = 0;
    results = function();
  };
  trace_checked(*tape_, body, function.code(), operands_.empty() ? nullptr : operands_[0]->device);
  return finish(results);
}

FormulaPtr FunctionTrace::finish(std::span<const Handle> results) {
  FunctionTracer& tracer = per_thread<FunctionTracer>();
  const uint32_t yielded = tape_->position();
  KnownFunction& known = tracer.finish(results);
  const TracedFunction& function = *known.function;
  require_pure(function, operation_, once_, where_);
  std::shared_ptr<Fragment> fragment = tracer.take_fragment(known);
  fragment->shape = shape_;
  for (ArrayUse& array : fragment->recording.arrays) {
    if (!once_) array.view = fragment->watches.emplace_back(array.view).capture(where_);
  }

  std::shared_ptr<Formula> result =
      applied(operation_, std::move(fragment), std::move(operands_), tape_->device, where_);
  Formula& formula = *result;
  track(formula, tape_->recording, yielded, where_);
  if (formula.operands.empty()) {
    if (!formula.reads_arrays) formula.device = &isokern::device(where_).state();
    formula.operands = index_operands(known, *formula.fragment, where_);
  }
  return result;
}

}  // namespace isokern::detail
