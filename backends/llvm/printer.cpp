// Control flow, functions and the module. Variables are memory on the stack, which LLVM's first pass turns into values.
#include "backends/llvm/printer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "backends/codegen/workspace.hpp"
#include "backends/llvm/function.hpp"

namespace isokern::llvm {
namespace {

using ir::Op;
using ir::Value;

constexpr std::string_view seldom = R"(, !prof !{!"branch_weights", i32 1, i32 2000})";

/// Whether the kernel has so many instructions in a row, with no loop among them, that several of LLVM's passes would
/// take quadratic time.
bool has_long_stretch(const ir::Kernel& kernel, const std::vector<Value>& match) {
  constexpr int max_length = 2500;
  int length = 0;
  for (Value v = 0; v < kernel.size() && length <= max_length; v = ir::is_rare(kernel[v]) ? match[v] : v + 1)
    length = ir::is_loop(kernel[v].op) ? 0 : length + 1;
  return length > max_length;
}

struct Module {
  const ir::Kernel& kernel;
  const platform::InstructionSet& set;
  std::vector<Value> match = ir::match_regions(kernel);
  bool is_long = has_long_stretch(kernel, match);
  std::vector<int> prefetches = plan_prefetches(kernel);
  std::map<uint64_t, size_t> argument_words = {};
  std::set<std::string> declarations = {};
  std::map<std::string, size_t> cold_functions = {};  // the number of each, by its parameters and body
  int scalar_loops = 0;
  bool has_inner_loop_to_vectorize = false;
};

class BodyPrinter {
 public:
  explicit BodyPrinter(Module& module)
      : module_(module), kernel_(module.kernel), f_(kernel_, module.set, module.declarations) {}

  Function& function() { return f_; }

  void print(Value first, Value end) {
    constexpr Value block_length = 256;
    for (Value v = first; v < end; ++v) {
      if (module_.is_long && v % block_length == 0 && !ir::has_effect(kernel_[v]) && first == 0) start(f_.new_name());
      if (!ir::is_rare(kernel_[v]) || !is_self_contained(v)) {
        statement(v);
        continue;
      }
      call_outlined(v);
      v = module_.match[v];
    }
  }

 private:
  struct Region {
    Value opener;
    std::string body = {};
    std::string next = {};  // the other arm of a branch, or the step to a loop's next iteration
    std::string exit = {};
  };

  [[nodiscard]] bool is_self_contained(Value branch) const {
    int loops = 0;
    for (Value v = branch; v < module_.match[branch]; ++v) {
      const Op op = kernel_[v].op;
      loops += ir::is_loop(op) ? 1 : op == Op::end && ir::is_loop(kernel_[module_.match[v]].op) ? -1 : 0;
      if (op == Op::return_if || op == Op::local || (ir::is_exit(op) && loops == 0)) return false;
    }
    return true;
  }

  void copy(const Operand& type, const std::string& from, const std::string& to) {
    f_.line("store {}, ptr {}", f_.add(type, "load {}, ptr {}", type.type(), from).typed(), to);
  }

  /// Makes a rare branch a function, which all branches with the same code share. The variables that it uses are copied
  /// to and from memory of their own, so that elsewhere they can stay in registers.
  void call_outlined(Value branch) {
    BodyPrinter callee(module_);
    std::vector<std::string> parameters{"ptr %words"};
    std::vector<std::string> arguments = parameters;
    std::vector<Operand> variables;
    std::set<Value> inputs;
    std::set<uint64_t> arrays;
    for (Value v = branch + 1; v < module_.match[branch]; ++v) {
      if (ir::is_access(kernel_[v].op) && arrays.insert(kernel_[v].imm).second)
        arguments.push_back(parameters.emplace_back(fmt::format("ptr %a{}", kernel_[v].imm)));
      for (const Value arg : kernel_[v].args) {
        if (arg > branch || kernel_[arg].op == Op::constant || !inputs.insert(arg).second) continue;
        Operand input = f_.value(arg);
        const bool is_variable = kernel_[arg].op == Op::variable;
        arguments.push_back(is_variable ? "ptr " + slot(variables.size()) : input.typed());
        if (is_variable) variables.push_back(input);
        input.name = callee.f_.new_name();
        parameters.push_back(is_variable ? "ptr noalias " + input.name : input.typed());
        callee.f_.define(arg, std::move(input));
      }
    }
    callee.print(branch + 1, module_.match[branch]);
    const std::string text =
        fmt::format("({}) cold noinline #0 {{\n{}  ret void\n}}\n", fmt::join(parameters, ", "), callee.f_.text());
    const size_t number = module_.cold_functions.try_emplace(text, module_.cold_functions.size()).first->second;

    const std::array labels{f_.new_name(), f_.new_name()};
    f_.line("br {}, label {}, label {}{}", f_.value(kernel_[branch].args[0]).typed(), labels[0], labels[1], seldom);
    f_.label(labels[0]);
    for (size_t k = 0; k < variables.size(); ++k) copy(variables[k], variables[k].name, slot(k));
    f_.line("call fastcc void @cold.{}({})", number, fmt::join(arguments, ", "));
    for (size_t k = 0; k < variables.size(); ++k) copy(variables[k], slot(k), variables[k].name);
    const ir::Instr& next = kernel_[std::min(module_.match[branch] + 1, kernel_.size() - 1)];
    const bool exits = ir::is_failure_exit(next) && next.args[0] == kernel_[branch].args[0];
    f_.line("br label {}", exits ? target_of(next).exit : labels[1]);
    f_.label(labels[1]);
  }

  [[nodiscard]] const Region& target_of(const ir::Instr& exit) const {
    return *std::find_if(open_.rbegin(), open_.rend(), [&](const Region& region) {
      const Op op = kernel_[region.opener].op;
      return exit.op == Op::return_if ? op == Op::block : ir::is_loop(op);
    });
  }

  /// The address of memory that holds any vector.
  const std::string& slot(size_t k) {
    if (k == slots_.size()) slots_.push_back(f_.allocate("[512 x i8]", fmt::format("%slot{}", k)));
    return slots_[k];
  }

  /// Ends the basic block with a jump to a new one.
  void start(const std::string& label) {
    f_.line("br label {}", label);
    f_.label(label);
  }

  void assign(const Operand& variable, Value value) {
    const bool is_mask = kernel_[value].type == ir::Type::boolean;
    const Operand x = is_mask ? f_.mask(value, variable.lanes, variable.bits) : f_.spread(value, variable.lanes);
    f_.line("store {}, ptr {}", x.typed(), variable.name);
  }

  void statement(Value v) {
    const ir::Instr& instr = kernel_[v];
    Operand type = type_of(instr.type, instr.lanes);
    switch (instr.op) {
      case Op::constant:
      case Op::local: return;
      case Op::chunk_begin: return f_.define(v, {64, false, 1, "%begin"});
      case Op::chunk_end: return f_.define(v, {64, false, 1, "%end"});
      case Op::address: return f_.define(v, f_.add(type, "ptrtoint ptr %a{} to i64", instr.imm));
      case Op::argument: {
        const Operand word =
            f_.add({}, "getelementptr inbounds i64, ptr %words, i64 {}", module_.argument_words.at(instr.imm));
        return f_.define(v, f_.add(type, "load {}, ptr {}, !invariant.load !{{}}", type.type(), word.name));
      }
      case Op::variable:
        if (instr.type == ir::Type::boolean) type.bits = f_.mask_bits(instr.lanes);
        type.name = f_.allocate(type.type());
        f_.define(v, type);
        return assign(type, instr.args[0]);
      case Op::write: return assign(f_.value(instr.args[0]), instr.args[1]);
      case Op::read:
        type = f_.value(instr.args[0]);
        return f_.define(v, f_.add(type, "load {}, ptr {}", type.type(), type.name));
      default:
        if (module_.prefetches[v] > 0) print_prefetch(f_, instr, module_.prefetches[v]);
        if (ir::is_access(instr.op)) return f_.define(v, print_access(f_, instr));
        if (ir::has_effect(instr)) return control(v);
        return f_.define(v, print_arithmetic(f_, instr));
    }
  }

  void control(Value v) {
    const ir::Instr& instr = kernel_[v];
    if (ir::opens_region(instr.op)) return open(v);
    if (instr.op == Op::end) return close();
    if (instr.op == Op::else_) {
      f_.line("br label {}", open_.back().exit);
      return f_.label(open_.back().next);
    }
    const Region& target = target_of(instr);
    const std::string rest = f_.new_name();
    f_.line("br {}, label {}, label {}{}", f_.value(instr.args[0]).typed(),
            instr.op == Op::continue_if ? target.next : target.exit, rest, ir::is_failure_exit(instr) ? seldom : "");
    f_.label(rest);
  }

  Operand is_below(const Operand& counter, const ir::Instr& range) {
    return f_.binary(ir::is_signed(range.type) ? "icmp slt" : "icmp ult", counter, f_.value(range.args[1]));
  }

  void open(Value v) {
    const ir::Instr& instr = kernel_[v];
    const Region region = open_.emplace_back(Region{v, f_.new_name(), f_.new_name(), f_.new_name()});
    if (instr.op == Op::if_) {
      const bool has_else = kernel_[module_.match[v]].op == Op::else_;
      f_.line("br {}, label {}, label {}", f_.value(instr.args[0]).typed(), region.body,
              has_else ? region.next : region.exit);
      return f_.label(region.body);
    }
    if (instr.op != Op::range) return start(region.body);
    const Operand first = treatment_of(v) == Treatment::unrolled ? print_rounds(v) : f_.value(instr.args[0]);
    const std::string before = f_.new_name();
    f_.line("br {}, label {}, label {}", is_below(first, instr).typed(), before, region.exit);
    f_.label(before);
    start(region.body);
    f_.define(v, f_.add(first, "phi {} [{}, {}], [{}.count, {}]", first.type(), first.name, before, region.next,
                        region.next));
  }

  enum class Treatment : uint8_t { none, vectorized, unrolled };

  /// What is done for an innermost range of scalar code. LLVM may vectorise one that lies in an item, and that stores
  /// or computes only integers. A short one that does neither is unrolled, since its counting would be a large part of
  /// it.
  [[nodiscard]] std::optional<Treatment> treatment_of(Value loop) const {
    constexpr int max_unrolled = 48;
    int count = 0;
    bool has_effects = false;
    bool has_floats = false;
    bool stores = false;
    for (Value v = loop + 1; v < module_.match[loop]; v = ir::end_of(kernel_, module_.match, v) + 1, ++count) {
      const ir::Instr& instr = kernel_[v];
      if (instr.lanes > 1 || ir::is_loop(instr.op) || instr.op == Op::extract) return std::nullopt;
      const bool is_check = ir::is_rare(instr) || ir::is_failure_exit(instr);
      has_effects = has_effects || (ir::has_effect(instr) && instr.op != Op::write && !is_check);
      has_floats = has_floats || ir::is_float(instr.type);
      stores = stores || instr.op == Op::store;
    }
    if (kernel_[loop].imm != 0) return Treatment::none;
    if (stores || !has_floats) return Treatment::vectorized;
    const bool unrolls = !has_effects && count <= max_unrolled && kernel_[kernel_[loop].args[1]].op != Op::constant;
    return unrolls ? Treatment::unrolled : Treatment::none;
  }

  /// Prints the whole rounds of an unrolled range, and returns the counter that the rest starts from. LLVM's own pass
  /// would keep the test of each iteration in a loop that has a bounds check.
  Operand print_rounds(Value loop) {
    const auto loads = std::count_if(&kernel_[loop], &kernel_[module_.match[loop]], ir::is_load);
    const int copies = loads > 4 ? 2 : 4;  // the indices of more would not fit in registers
    const ir::Instr& range = kernel_[loop];
    const Operand first = f_.value(range.args[0]);
    const Operand length = f_.binary("sub", f_.value(range.args[1]), first);
    const Operand whole = f_.add(first, "select {}, {}, {} 0", is_below(first, range).typed(),
                                 f_.binary("and", length, integer(first.bits, -copies)).typed(), first.type());
    const Operand end = f_.binary("add", first, whole);
    const std::string variable = f_.allocate(first.type());
    const std::array labels{f_.new_name(), f_.new_name()};
    const auto go_on_from = [&](const Operand& counter) {
      f_.line("store {}, ptr {}", counter.typed(), variable);
      f_.line("br {}, label {}, label {}{}", f_.binary("icmp ne", counter, end).typed(), labels[0], labels[1],
              counter.name == first.name ? "" : keep_scalar());
    };
    go_on_from(first);
    f_.label(labels[0]);
    const Operand counter = f_.add(first, "load {}, ptr {}", first.type(), variable);
    for (int k = 0; k < copies; ++k) {
      f_.define(loop, f_.binary("add", counter, integer(first.bits, k)));
      print(loop + 1, module_.match[loop]);
    }
    go_on_from(f_.binary("add", counter, integer(first.bits, copies)));
    f_.label(labels[1]);
    return end;
  }

  std::string keep_scalar() { return fmt::format(", !llvm.loop !{}", module_.scalar_loops++); }

  void close() {
    const Region region = std::move(open_.back());
    open_.pop_back();
    const ir::Instr& opener = kernel_[region.opener];
    if (!ir::is_loop(opener.op)) return start(region.exit);
    start(region.next);
    if (opener.op == Op::loop) {
      f_.line("br label {}", region.body);
      return f_.label(region.exit);
    }
    const std::optional<Treatment> treatment = treatment_of(region.opener);
    if (treatment == Treatment::vectorized) module_.has_inner_loop_to_vectorize = true;
    Operand counter = f_.value(region.opener);
    f_.line("{}.count = add {} {}, 1", region.next, ir::is_signed(opener.type) ? "nsw" : "nuw", counter.typed());
    counter.name = region.next + ".count";
    f_.line("br {}, label {}, label {}{}", is_below(counter, opener).typed(), region.body, region.exit,
            treatment && treatment != Treatment::vectorized ? keep_scalar() : "");
    f_.label(region.exit);
  }

  Module& module_;
  const ir::Kernel& kernel_;
  Function f_;
  std::vector<Region> open_;
  std::vector<std::string> slots_;
};

/// What the helper is to run. The vectoriser has done what takes LLVM's own pipelines most of their time. A long kernel
/// keeps its short basic blocks and its order, and nothing is hoisted from it, since that would only be spilled.
std::string recipe_for(const Module& module) {
  const std::string passes = module.is_long
                                 ? "sroa,early-cse"
                                 : fmt::format(
                                       "sroa,early-cse,simplifycfg,loop(loop-rotate,loop-unroll-full),sroa,early-cse<"
                                       "memssa>,loop-mssa(licm),{}"
                                       "loop-unroll<O2;no-partial;no-runtime;no-peeling>,early-cse,simplifycfg",
                                       module.has_inner_loop_to_vectorize ? "loop-vectorize," : "");
  return fmt::format(
      "function({0}) -disable-cgp={1} -disable-lsr={1} -disable-machine-licm={1} -disable-machine-cse={1} "
      "-disable-machine-sink={1} -enable-misched={2}",
      passes, module.is_long, !module.is_long);
}

}  // namespace

// LLVM trusts `noalias` only on a parameter, so the exported function unpacks the arrays and calls another.
std::string print(const ir::Kernel& kernel, const platform::InstructionSet& set) {
  const platform::Family& family = platform::family();
  Module module{kernel, set};
  BodyPrinter body(module);
  Function entry(kernel, set, module.declarations);
  // An argument that is known to exist may be loaded before the branch and the loops in which it is used.
  std::vector<std::string> parameters{fmt::format("ptr noalias readonly align 8 dereferenceable({}) %words",
                                                  8 * std::max<size_t>(kernel.parameters.size(), 1)),
                                      "i64 %begin", "i64 %end"};
  for (size_t k = 0; k < kernel.parameters.size(); ++k) {
    const auto [kind, index] = kernel.parameters[k];
    if (kind == ir::Parameter::Kind::argument) module.argument_words[index] = k;
    if (kind != ir::Parameter::Kind::pointer) continue;
    entry.line("%a{} = load ptr, ptr {}", index, entry.add({}, "getelementptr i64, ptr %words, i64 {}", k).name);
    parameters.push_back(fmt::format("ptr {}%a{}", kernel.arrays[index].aliased ? "" : "noalias ", index));
  }
  const codegen::Workspace workspace = codegen::lay_out_workspace(kernel);
  for (size_t k = 0; k < kernel.arrays.size(); ++k) {
    const ir::ArrayInfo& array = kernel.arrays[k];
    if (workspace.offsets.contains(k)) {
      entry.line("%a{} = getelementptr i8, ptr %workspace, i64 {}", k, workspace.offsets.at(k));
      parameters.push_back(fmt::format("ptr noalias %a{}", k));
    } else if (array.space != ir::Space::device) {
      body.function().allocate(fmt::format("[{} x {}]", array.local_size() * array.parts, type_of(array.type).type()),
                               fmt::format("%a{}", k));
    }
  }
  body.print(0, kernel.size());
  entry.line("call fastcc void @body.0({})", fmt::join(parameters, ", "));
  if (family.store_fence != nullptr && ir::uses(kernel, Op::store_nontemporal)) entry.call("", family.store_fence, {});

  const std::string code = body.function().text();
  std::string text =
      fmt::format("; {} {}\nsource_filename = \"{}\"\n\n@zero = internal constant [4 x i64] zeroinitializer\n\n",
                  family.llvm_triple, recipe_for(module), set.name);
  text += fmt::format("define void @{}(ptr %words, i64 %begin, i64 %end, ptr %workspace) #0 {{\n{}  ret void\n}}\n\n",
                      kernel.name, entry.text());
  text += fmt::format("define internal fastcc void @body.0({}) noinline #0 {{\n{}  ret void\n}}\n\n",
                      fmt::join(parameters, ", "), code);
  for (const auto& [function, number] : module.cold_functions)
    text += fmt::format("define internal fastcc void @cold.{}{}\n", number, function);
  for (const std::string& declaration : module.declarations) text += declaration;
  text +=
      fmt::format(R"(attributes #0 = {{ nounwind "no-builtins" "probe-stack"="inline-asm" {} }})", set.llvm_attributes);
  for (int k = 0; k < module.scalar_loops; ++k)
    text += fmt::format("\n!{0} = distinct !{{!{0}, !{{!\"llvm.loop.isvectorized\", i32 1}}}}", k);
  return text + '\n';
}

}  // namespace isokern::llvm
