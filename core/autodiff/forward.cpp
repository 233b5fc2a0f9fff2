// Forward-mode differentiation, for ik::derivative. The function is traced as usual. Its nodes are then taken off the
// tape and recorded again, each active one followed by its tangent, so that branches and loops carry both. The result
// is plain code, which an enclosing derivative can differentiate in the same way.
#include <isokern/derivative.hpp>

#include "core/autodiff/activity.hpp"
#include "core/autodiff/rules.hpp"
#include "core/support/fail.hpp"
#include "core/trace/probe.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

using Kind = Node::Kind;

/// The tangents of a value, one for each direction in which the argument moves. A 16-bit float has float tangents.
using Tangents = std::vector<Term>;

class Rewriter {
 public:
  /// Takes the nodes from `first` on, and the sites from `first_site` on, off the tape.
  Rewriter(Tape& tape, uint32_t first, size_t first_site, const Activity& activity, size_t directions)
      : tape_(tape),
        nodes_(tape.recording.nodes),
        first_(first),
        first_site_(first_site),
        directions_(directions),
        outer_(activity.active_before(first)),
        body_(nodes_.begin() + first, nodes_.end()) {
    active_.reserve(body_.size());
    for (uint32_t node = first; node < nodes_.size(); ++node) active_.push_back(activity.is_active(node));
    nodes_.resize(first);
    std::vector<Location>& sites = tape.recording.sites;
    sites_.assign(sites.rbegin(), sites.rend() - static_cast<ptrdiff_t>(first_site));
    sites.resize(first_site);
  }

  /// Records the body again with its tangents. Returns the new position of the body's last node.
  uint32_t run(uint32_t argument, const Handle* seed) {
    for (const uint32_t node : outer_) add_zero_tangents(node);
    const Term point = term(argument).widened();
    tangents_[argument] = {seed != nullptr ? Term(*seed).read() : point.like(1)};
    if (directions_ == 2) tangents_[argument].push_back(complex_of(real_part(point).like(0), real_part(point).like(1)));

    std::vector<Message>& messages = tape_.recording.messages;
    auto message = std::ranges::lower_bound(messages, first_site_, {}, &Message::site);
    for (size_t k = 0; k < body_.size(); k += 1 + trailing_operands(body_[k])) {
      const bool reports = body_[k].kind == Kind::instr && (body_[k].op == Op::print || body_[k].op == Op::check);
      if (reports) (message++)->site = static_cast<uint32_t>(tape_.recording.sites.size());
      record(k);
    }
    return moved_.back();
  }

  /// The tangents of a variable or, for an element of a local array, the elements that hold its tangents. Empty if the
  /// node is not active.
  Tangents tangents(uint32_t node) {
    const Node found = nodes_[node];
    const auto known = tangents_.find(found.kind == Kind::declared_element ? found.a : node);
    if (known == tangents_.end()) return {};
    if (found.kind != Kind::declared_element) return known->second;
    std::vector<Handle> subscripts;
    for (uint32_t d = 1; d <= found.count; ++d) subscripts.push_back(tape_.handle(node + d));
    const Subscripts at{subscripts, found.op == Op::load_linear, tape_.recording.sites[found.c], found.b != 0};
    Tangents elements;
    for (const Term& array : known->second)
      elements.emplace_back(declared_element(array.handle(), listed_extents(nodes_, found.a), array.type(), at).handle);
    return elements;
  }

 private:
  [[nodiscard]] Term term(uint32_t node) const { return Term(tape_.handle(node)); }
  [[nodiscard]] uint32_t moved(uint32_t node) const { return node < first_ ? node : moved_[node - first_]; }

  /// Gives a variable or a local array tangents that start at 0.
  void add_zero_tangents(uint32_t node) {
    const bool is_array = nodes_[node].kind == Kind::instr && nodes_[node].op == Op::local;
    const Type type = widened(nodes_[node].type);
    for (size_t d = 0; d < directions_; ++d) {
      tangents_[node].emplace_back(is_array ? declare_array(Op::local, type, listed_extents(nodes_, node), tape_.near)
                                            : zero(type, tape_.near));
    }
  }

  /// Pushes body_[k], whose references have been moved, with its site and its trailing operands.
  uint32_t push(Node node, size_t k) {
    if (has_site(node)) {
      const uint32_t site = tape_.add_site(sites_.back());
      sites_.pop_back();
      if (node.is_element()) node.c = site;
    }
    const uint32_t position = moved_.emplace_back(tape_.push(node).node);
    for (uint32_t d = 1; d <= trailing_operands(node); ++d) {
      Node operand = body_[k + d];
      if (node.op != Op::local && node.op != Op::shared) operand.a = moved(operand.a);  // else it is an extent
      moved_.push_back(tape_.push(operand).node);
    }
    return position;
  }

  void record(size_t k) {
    Node node = body_[k];
    for (uint32_t* const field : references(node)) *field = moved(*field);
    if (active_[k] && node.kind == Kind::instr) return record_operation(node, k);
    const uint32_t position = push(node, k);
    if (node.kind == Kind::assign) {
      const Tangents targets = tangents(node.a);
      const Tangents sources = targets.empty() ? Tangents() : tangents(node.b);
      for (size_t d = 0; d < targets.size(); ++d) targets[d].write(sources.empty() ? targets[d].like(0) : sources[d]);
    } else if (active_[k] && !node.is_element()) {
      for (const Term& tangent : node.kind == Kind::copy ? tangents(node.a) : Tangents())
        tangents_[position].push_back(tangent.read());
      if (!tangents_.contains(position)) add_zero_tangents(position);
    }
  }

  void record_operation(Node node, size_t k) {
    const Rule* const rule = find_rule(node.op);
    std::vector<Term> operands;
    std::vector<std::vector<std::optional<Term>>> operand_tangents(directions_);
    bool changes = false;
    for (uint32_t* const field : references(node)) {
      const Tangents own = rule != nullptr && (*rule)[operands.size()] != nullptr ? tangents(*field) : Tangents();
      changes = changes || !own.empty();
      for (size_t d = 0; d < directions_; ++d)
        operand_tangents[d].push_back(own.empty() ? std::nullopt : std::optional(own[d].read()));
      *field = operands.emplace_back(term(*field).read()).handle().node;  // an element is loaded once
    }
    const uint32_t position = push(node, k);
    if (!changes) return add_zero_tangents(position);  // its tangents are 0 until it is assigned to
    for (const auto& along : operand_tangents)
      tangents_[position].push_back(apply_rule(node.op, operands, term(position), along).read());
  }

  Tape& tape_;
  std::vector<Node>& nodes_;
  uint32_t first_;
  size_t first_site_;
  size_t directions_;
  std::vector<uint32_t> outer_;
  std::vector<Node> body_;
  std::vector<bool> active_;     // for each node of the body
  std::vector<uint32_t> moved_;  // for each node of the body, its new position on the tape
  std::vector<Location> sites_;  // the body's sites that are still to be recorded, in reverse order
  std::map<uint32_t, Tangents> tangents_;
};

}  // namespace

Differentiation::Differentiation(const char* operation, const Handle& point, Location where)
    : operation_(operation), where_(where) {
  Tape& tape = tape_at(operation, where);
  argument_ = copy(point);
  first_site_ = tape.recording.sites.size();
  // Open a scope but record no region. The nodes will move, so no Val made from here on may outlive the function.
  depth_ = tape.open_scope(Op::block, where);
}

Differentiation::~Differentiation() {
  Tape* const tape = Tape::active();
  if (depth_ > 0 && tape != nullptr && tape->depth >= depth_) tape->depth = depth_ - 1;
}

Differentiation::Slopes Differentiation::finish(const Handle& result, bool along_both_axes, const Handle* seed) {
  Tape& tape = tape_at(operation_, where_);
  const Term last = Term(result).read();
  const Type type = last.type();
  if (!is_floating(type)) {
    tape.fail(where_, fmt::format("{}: expected a function that gives a real or complex number, got one that gives {}",
                                  operation_, ir::cpp_name(type)));
  }
  if (tape.probe != nullptr) {
    // A probe records no tangents: it is never run, and a skipped body would change which of the other nodes get them.
    tape.probe->omit_derivative();
    tape.depth = std::exchange(depth_, 0) - 1;
    return {tape.handle(last.handle().node), zero(widened(type), where_), zero(widened(type), where_)};
  }
  const Activity activity(tape.recording, argument_.node + 1, argument_.node);
  if (const char* const culprit = activity.lost_in(last.handle().node)) {
    tape.fail(where_, fmt::format("{}: the result depends on the argument through {}, which has no derivative rule; "
                                  "compute it another way, or outside the function",
                                  operation_, culprit));
  }
  tape.depth = std::exchange(depth_, 0) - 1;

  tape.local_copies.forget_arrays_from(argument_.node);
  Rewriter rewriter(tape, argument_.node + 1, first_site_, activity, along_both_axes ? 2 : 1);
  const uint32_t value = rewriter.run(argument_.node, seed);
  Tangents tangents = rewriter.tangents(value);
  while (tangents.size() < 2) tangents.push_back(Term::of(widened(type), 0));
  tape.near = where_;
  return {tape.handle(value), tangents[0].handle(), tangents[1].handle()};
}

}  // namespace isokern::detail
