// Control flow, functions and the module. Variables are memory on the stack, which LLVM's first pass turns into values.
#include "backends/llvm/printer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "backends/codegen/workspace.hpp"
#include "backends/llvm/function.hpp"
#include "core/support/environment.hpp"

namespace isokern::llvm {
namespace {

using ir::Op;
using ir::Value;

struct Module {
  const ir::Kernel& kernel;
  const ir::VectorUnit& unit;
  std::vector<Value> match = ir::match_regions(kernel);
  std::map<uint64_t, size_t> argument_words = {};
  std::set<std::string> declarations = {};
  std::map<std::string, size_t> cold_functions = {};  // the number of each, by its parameters and body
  int loop_ids = 0;
};

class BodyPrinter {
 public:
  explicit BodyPrinter(Module& module)
      : module_(module), kernel_(module.kernel), f_(kernel_, module.unit, module.declarations) {}

  Function& function() { return f_; }

  void print(Value first, Value end) {
    for (Value v = first; v < end; ++v) {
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
    f_.line("br {}, label {}, label {}, !prof !{{!\"branch_weights\", i32 1, i32 2000}}",
            f_.value(kernel_[branch].args[0]).typed(), labels[0], labels[1]);
    f_.label(labels[0]);
    for (size_t k = 0; k < variables.size(); ++k) copy(variables[k], variables[k].name, slot(k));
    f_.line("call fastcc void @cold.{}({})", number, fmt::join(arguments, ", "));
    for (size_t k = 0; k < variables.size(); ++k) copy(variables[k], slot(k), variables[k].name);
    start(labels[1]);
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
    const auto target = std::find_if(open_.rbegin(), open_.rend(), [&](const Region& region) {
      const Op op = kernel_[region.opener].op;
      return instr.op == Op::return_if ? op == Op::block : ir::is_loop(op);
    });
    const std::string rest = f_.new_name();
    f_.line("br {}, label {}, label {}", f_.value(instr.args[0]).typed(),
            instr.op == Op::continue_if ? target->next : target->exit, rest);
    f_.label(rest);
  }

  Operand is_below(const Operand& counter, const ir::Instr& range) {
    return f_.binary(ir::is_signed(range.type) ? "icmp slt" : "icmp ult", counter, f_.value(range.args[1]));
  }

  void open(Value v) {
    const ir::Instr& instr = kernel_[v];
    const Region& region = open_.emplace_back(Region{v, f_.new_name(), f_.new_name(), f_.new_name()});
    if (instr.op == Op::if_) {
      const bool has_else = kernel_[module_.match[v]].op == Op::else_;
      f_.line("br {}, label {}, label {}", f_.value(instr.args[0]).typed(), region.body,
              has_else ? region.next : region.exit);
      return f_.label(region.body);
    }
    if (instr.op != Op::range) return start(region.body);
    const Operand first = f_.value(instr.args[0]);
    const std::string before = f_.new_name();
    f_.line("br {}, label {}, label {}", is_below(first, instr).typed(), before, region.exit);
    f_.label(before);
    start(region.body);
    f_.define(v, f_.add(first, "phi {} [{}, {}], [{}.count, {}]", first.type(), first.name, before, region.next,
                        region.next));
  }

  /// Whether a loop is a short run of scalar code, of which its counting would be a large part.
  [[nodiscard]] bool is_worth_unrolling(Value loop) const {
    constexpr Value max_instructions = 32;
    const Value end = module_.match[loop];
    return kernel_[kernel_[loop].args[1]].op != Op::constant && kernel_[loop].imm == 0 &&
           end - loop <= max_instructions &&
           std::none_of(&kernel_[loop + 1], &kernel_[end], [](const ir::Instr& instr) {
             return instr.lanes > 1 || (ir::has_effect(instr) && instr.op != Op::write);
           });
  }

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
    Operand counter = f_.value(region.opener);
    f_.line("{}.count = add {} {}, 1", region.next, ir::is_signed(opener.type) ? "nsw" : "nuw", counter.typed());
    counter.name = region.next + ".count";
    f_.line("br {}, label {}, label {}{}", is_below(counter, opener).typed(), region.body, region.exit,
            is_worth_unrolling(region.opener) ? fmt::format(", !llvm.loop !{}", module_.loop_ids++) : "");
    f_.label(region.exit);
  }

  Module& module_;
  const ir::Kernel& kernel_;
  Function f_;
  std::vector<Region> open_;
  std::vector<std::string> slots_;
};

/// The level of code generation and the passes, for the helper. The vectoriser has done what takes LLVM's own pipelines
/// most of their time. Nothing is hoisted from a long body, since it would only be spilled.
std::string recipe_for(size_t lines) {
  constexpr size_t max_optimized_lines = 6000;
  if (const std::string r = detail::environment("IK_R"); !r.empty()) return r;
  if (lines > max_optimized_lines) return "1 function(sroa,early-cse)";
  return "2 "
         "function(sroa,early-cse,simplifycfg,loop(loop-rotate,loop-unroll-full),sroa,early-cse<memssa>,loop-mssa(licm)"
         ","
         "loop-unroll<O2;no-partial;no-runtime;no-peeling>,early-cse,simplifycfg)";
}

}  // namespace

// LLVM trusts `noalias` only on a parameter, so the exported function unpacks the arrays and calls another.
std::string print(const ir::Kernel& kernel, const ir::VectorUnit& unit, const std::string& processor) {
  Module module{kernel, unit};
  BodyPrinter body(module);
  Function entry(kernel, unit, module.declarations);
  std::vector<std::string> parameters{"ptr noalias readonly %words", "i64 %begin", "i64 %end"};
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
  if (ir::uses(kernel, Op::store_nontemporal)) entry.call("", "x86.sse.sfence", {});

  const std::string code = body.function().text();
  std::string text = fmt::format("; {}\nsource_filename = \"{}\"\n\n@zero = internal constant i64 0\n\n",
                                 recipe_for(static_cast<size_t>(std::ranges::count(code, '\n'))), processor);
  text += fmt::format("define void @{}(ptr %words, i64 %begin, i64 %end, ptr %workspace) #0 {{\n{}  ret void\n}}\n\n",
                      kernel.name, entry.text());
  text += fmt::format("define internal fastcc void @body.0({}) noinline #0 {{\n{}  ret void\n}}\n\n",
                      fmt::join(parameters, ", "), code);
  for (const auto& [function, number] : module.cold_functions)
    text += fmt::format("define internal fastcc void @cold.{}{}\n", number, function);
  for (const std::string& declaration : module.declarations) text += declaration;
  text += fmt::format(
      R"(attributes #0 = {{ nounwind "no-builtins" "probe-stack"="inline-asm" "target-cpu"="{}" "target-features"="+fast-gather" }})",
      processor);
  for (int k = 0; k < module.loop_ids; ++k)
    text += fmt::format("\n!{0} = distinct !{{!{0}, !{{!\"llvm.loop.unroll.count\", i32 4}}}}", k);
  return text + '\n';
}

}  // namespace isokern::llvm
