#include "core/proof/outline.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/compiler/analysis/analyses.hpp"

namespace isokern::proof {
namespace {

using Kind = Condition::Kind;

bool is_integral(ir::Type type) { return type == ir::Type::boolean || ir::is_integer(type); }

bool is_users_access(const ir::Kernel& kernel, const ir::Instr& instr) {
  return ir::is_element_access(instr.op) && !kernel.arrays[instr.imm].internal;
}

/// Common subexpression elimination on integers. A replaced instruction stays in place, as dead code.
void merge_equal_values(ir::Kernel& kernel) {
  using Key = std::tuple<Op, ir::Type, uint64_t, std::vector<Value>>;
  std::map<Key, Value> visible;
  std::vector<std::vector<std::map<Key, Value>::iterator>> regions(1);
  std::vector<Value> first_equal(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    ir::Instr& instr = kernel.code[v];
    for (Value& arg : instr.args) arg = first_equal[arg];
    first_equal[v] = v;
    if (instr.op == Op::else_ || instr.op == Op::end) {
      for (const auto entry : regions.back()) visible.erase(entry);
      regions.pop_back();
    }
    if (instr.op == Op::else_ || ir::opens_region(instr.op)) regions.emplace_back();
    if (!ir::info(instr.op).pure || !is_integral(instr.type)) continue;
    const auto [entry, is_new] = visible.try_emplace({instr.op, instr.type, instr.imm, instr.args}, v);
    if (is_new) regions.back().push_back(entry);
    first_equal[v] = entry->second;
  }
}

class ConditionFinder {
 public:
  explicit ConditionFinder(Outline& outline) : out_(outline), kernel_(outline.kernel) {
    out_.conditions.push_back({Kind::holds, 0, Outline::root, 0});
  }

  void find_path_conditions() {
    const std::vector<Value> match = ir::match_regions(kernel_);
    for (Value v = 0; v < kernel_.size(); ++v) {
      const ir::Instr& instr = kernel_[v];
      out_.path_condition.push_back(here_);
      if (ir::opens_region(instr.op)) open_.push_back({v, here_});
      if (instr.op == Op::if_) here_ = child(here_, Kind::holds, instr.args[0]);
      if (instr.op == Op::else_) here_ = child(open_.back().outside, Kind::fails, kernel_[open_.back().opener].args[0]);
      if (instr.op == Op::range)
        here_ = child(here_, is_regular(v, match[v]) ? Kind::iterates : Kind::iterates_once, v);
      if (instr.op == Op::end) close(v);
      if (ir::is_exit(instr.op) || instr.op == Op::check) pass_exit(v);
    }
  }

  void find_use_conditions() {
    out_.use_condition.assign(kernel_.size(), Outline::never);
    const std::vector<bool> live = ir::find_live(kernel_);
    for (Value v = kernel_.size(); v-- > 0;) {
      const ir::Instr& instr = kernel_[v];
      if (!live[v] && (instr.op == Op::variable || instr.op == Op::write || instr.op == Op::read)) continue;
      if (!ir::info(instr.op).pure && !ir::is_element_load(instr.op)) out_.use_condition[v] = out_.path_condition[v];
      if (out_.use_condition[v] == Outline::never) continue;
      for (size_t k = 0; k < instr.args.size(); ++k) {
        uint32_t when = out_.use_condition[v];
        if (instr.op == Op::select && k > 0) when = child(when, k == 1 ? Kind::holds : Kind::fails, instr.args[0]);
        if (instr.op == Op::check && k > 0) when = child(when, Kind::fails, instr.args[0]);
        out_.use_condition[instr.args[k]] = common(out_.use_condition[instr.args[k]], when);
      }
    }
  }

 private:
  struct Region {
    Value opener;
    uint32_t outside;
    bool is_left = false;  // an exit in the region may also skip the code after it
  };

  uint32_t child(uint32_t parent, Kind kind, Value value) {
    const auto [entry, is_new] = children_.try_emplace({parent, kind, value}, out_.conditions.size());
    if (is_new) out_.conditions.push_back({kind, value, parent, out_.conditions[parent].depth + 1});
    return entry->second;
  }

  [[nodiscard]] uint32_t common(uint32_t a, uint32_t b) const {
    if (a == Outline::never) return b;
    while (a != b && a != Outline::root) {
      uint32_t& deeper = out_.conditions[a].depth > out_.conditions[b].depth ? a : b;
      deeper = out_.conditions[deeper].parent;
    }
    return a;
  }

  /// Whether an item that enters the loop runs all of its iterations, with no barrier between them.
  [[nodiscard]] bool is_regular(Value loop, Value end) const {
    return std::none_of(&kernel_[loop], &kernel_[end], [](const ir::Instr& instr) {
      return instr.op == Op::break_if || instr.op == Op::return_if || instr.op == Op::check || instr.op == Op::barrier;
    });
  }

  void close(Value end) {
    here_ = open_.back().is_left ? child(open_.back().outside, Kind::unknown, end) : open_.back().outside;
    open_.pop_back();
  }

  void pass_exit(Value v) {
    const Op op = kernel_[v].op;
    // In a group, an item whose check has failed may have to go on to a barrier.
    const Kind kind = op != Op::check ? Kind::fails : kernel_.group_size == 0 ? Kind::holds : Kind::unknown;
    here_ = child(here_, kind, kernel_[v].args[0]);
    for (auto region = open_.rbegin(); region != open_.rend(); ++region) {
      if (ir::is_loop(kernel_[region->opener].op) && (op == Op::break_if || op == Op::continue_if)) break;
      region->is_left = true;
    }
  }

  Outline& out_;
  const ir::Kernel& kernel_;
  std::map<std::tuple<uint32_t, Kind, Value>, uint32_t> children_;
  std::vector<Region> open_;
  uint32_t here_ = Outline::root;
};

void find_accesses(Outline& out) {
  const std::vector<bool> speculative = ir::find_speculative_loads(out.kernel);
  uint32_t barriers = 0;
  for (Value v = 0; v < out.kernel.size(); ++v) {
    ir::Instr& instr = out.kernel.code[v];
    instr.may_stray = speculative[v];
    if (instr.op == Op::barrier && !ir::is_internal(instr)) ++barriers;
    if (!is_users_access(out.kernel, instr)) continue;
    out.accesses.push_back({v, out.subscript_count, barriers, !speculative[v] && !instr.in_range});
    out.subscript_count += static_cast<uint32_t>(ir::subscripts(instr).size());
  }
}

/// Computes the backward slice from the subscripts and the conditions of the accesses. The slice stops at what the
/// analysis does not follow: loads, floats and the results of other items.
class Slicer {
 public:
  explicit Slicer(const Outline& outline)
      : out_(outline), kernel_(outline.kernel), needed_(kernel_.size()), seen_(outline.conditions.size()) {
    for (Value v = 0; v < kernel_.size(); ++v) {
      if (kernel_[v].op == Op::write) writes_[kernel_[v].args[0]].push_back(v);
    }
  }

  std::vector<bool> run() {
    for (const Access& access : out_.accesses) {
      for (const Value index : ir::subscripts(kernel_[access.at])) need(index);
      need_conditions(out_.path_condition[access.at]);
      if (out_.use_condition[access.at] != Outline::never) need_conditions(out_.use_condition[access.at]);
    }
    while (!pending_.empty()) {
      const Value v = pending_.back();
      pending_.pop_back();
      follow(v);
    }
    return std::move(needed_);
  }

 private:
  void need(Value v) {
    if (!needed_[v]) pending_.push_back(v);
    needed_[v] = true;
  }

  void need_conditions(uint32_t condition) {
    for (; condition != Outline::root && !seen_[condition]; condition = out_.conditions[condition].parent) {
      seen_[condition] = true;
      if (out_.conditions[condition].kind != Kind::unknown) need(out_.conditions[condition].value);
    }
  }

  void follow(Value v) {
    const ir::Instr& instr = kernel_[v];
    need_conditions(out_.path_condition[v]);
    if (instr.op == Op::variable) {
      for (const Value write : writes_[v]) need(write);
    }
    if (ir::is_access(instr.op) || (ir::is_collective(instr.op) && instr.op != Op::uniform)) return;
    for (const Value arg : instr.args) {
      if (is_integral(kernel_[arg].type)) need(arg);
    }
  }

  const Outline& out_;
  const ir::Kernel& kernel_;
  std::vector<bool> needed_;
  std::vector<bool> seen_;  // by condition
  std::vector<Value> pending_;
  std::unordered_map<Value, std::vector<Value>> writes_;
};

/// Whether a write, in the region that starts at `opener`, changes its variable by a host number.
bool is_increment(const ir::Kernel& kernel, const ir::Instr& write, Value opener) {
  const ir::Instr& sum = kernel[write.args[1]];
  if (sum.op != Op::add && sum.op != Op::sub) return false;
  const ir::Instr& old = kernel[sum.args[0]];
  const Op step = kernel[sum.args[1]].op;
  return old.op == Op::read && old.args[0] == write.args[0] && sum.args[0] > opener &&
         (step == Op::constant || step == Op::scalar);
}

void find_steps(Outline& out) {
  const std::vector<bool> needed = Slicer(out).run();
  std::vector<Value> open;
  out.step_of.assign(out.kernel.size(), Outline::never);
  for (Value v = 0; v < out.kernel.size(); ++v) {
    const ir::Instr& instr = out.kernel[v];
    if (ir::opens_region(instr.op)) open.push_back(v);
    if (instr.op == Op::end) open.pop_back();
    if (!needed[v] && ir::depth_change(instr.op) == 0 && instr.op != Op::else_) continue;
    if (needed[v]) out.step_of[v] = static_cast<uint32_t>(out.steps.size());
    out.steps.push_back(v);
    if (instr.op == Op::scalar) out.scalars.push_back(static_cast<uint32_t>(instr.imm));
    if (instr.op != Op::write) continue;
    const Value variable = instr.args[0];
    for (auto region = open.rbegin(); region != open.rend() && *region > variable; ++region) {
      out.written_in[*region].push_back(variable);
      if (!ir::is_loop(out.kernel[*region].op)) continue;
      auto& increments = out.increments.try_emplace(variable, std::in_place).first->second;
      if (!is_increment(out.kernel, instr, *region)) increments.reset();
      if (increments) increments->push_back(instr.args[1]);
    }
  }
  for (auto& [opener, variables] : out.written_in) {
    std::ranges::sort(variables);
    variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
  }
}

}  // namespace

Outline::Outline(ir::Kernel traced) : kernel(std::move(traced)) {
  merge_equal_values(kernel);
  ConditionFinder finder(*this);
  finder.find_path_conditions();
  finder.find_use_conditions();
  find_accesses(*this);
  find_steps(*this);
}

bool Outline::is_above(uint32_t ancestor, uint32_t condition) const {
  while (conditions[condition].depth > conditions[ancestor].depth) condition = conditions[condition].parent;
  return condition == ancestor;
}

}  // namespace isokern::proof
