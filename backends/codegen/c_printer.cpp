#include "backends/codegen/c_printer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backends/codegen/c_expressions.hpp"
#include "backends/codegen/interleaved_loads.hpp"

namespace isokern::codegen {
namespace {

using ir::Op;
using ir::Value;
using Kind = ir::Parameter::Kind;

constexpr std::string_view common_prelude = R"(typedef short i16; typedef int i32; typedef long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
)";

constexpr int64_t cache_line = 64;

/// Moves the shared and local arrays that do not fit on the stack to the thread's workspace. Returns the byte offset of
/// each such array by its index, and the workspace's size under the key `kernel.arrays.size()`.
std::map<size_t, int64_t> lay_out_workspace(const ir::Kernel& kernel) {
  int64_t stack_left = int64_t{96} << 10;
  int64_t size = 0;
  std::map<size_t, int64_t> offsets;
  for (size_t k = 0; k < kernel.arrays.size(); ++k) {
    if (kernel.arrays[k].space == ir::Space::device || kernel.group_size == 0) continue;
    const int64_t bytes = (kernel.arrays[k].local_bytes() + cache_line - 1) & -cache_line;
    if (bytes <= stack_left) {
      stack_left -= bytes;
    } else {
      offsets[k] = std::exchange(size, size + bytes);
    }
  }
  offsets[kernel.arrays.size()] = size;
  return offsets;
}

class Printer {
 public:
  Printer(const ir::Kernel& kernel, const Dialect& dialect)
      : kernel_(kernel),
        dialect_(dialect),
        pinned_(dialect.pins_interleaved_loads ? find_conditional_interleaved_loads(kernel)
                                               : std::vector<bool>(kernel.size())) {
    if (dialect.takes_words) workspace_ = lay_out_workspace(kernel);
    workspace_.erase(kernel.arrays.size());
  }

  std::string run() {
    text_ = fmt::format("{}{}\n", common_prelude, dialect_.prelude);
    declare_aliasing_types();
    std::vector<std::string> declarations;
    declarations.reserve(kernel_.parameters.size());
    for (const ir::Parameter& parameter : kernel_.parameters) declarations.push_back(declaration(parameter));
    for (const auto& [k, offset] : workspace_)
      declarations.push_back(fmt::format("{}* restrict a{}", ir::name(kernel_.arrays[k].type), k));
    if (dialect_.takes_words) declarations.emplace_back("const i64 begin, const i64 end");
    // A compiler trusts `restrict` only on a parameter, so an entry point that takes words unpacks them and calls
    // `body`, which has real parameters.
    open("{} {}(\n    {})", dialect_.takes_words ? "static inline void" : dialect_.qualifiers(kernel_),
         dialect_.takes_words ? "body" : kernel_.name, fmt::join(declarations, ",\n    "));
    for (size_t k = 0; k < kernel_.arrays.size(); ++k) {
      if (kernel_.arrays[k].space == ir::Space::shared) declare_array(k);
    }
    unpack();
    for (Value v = 0; v < kernel_.size(); ++v) statement(v);
    if (std::ranges::any_of(kernel_.arrays, &ir::ArrayInfo::nontemporal)) line("NONTEMPORAL_FENCE;");
    close();
    if (dialect_.takes_words) print_entry();
    return std::move(text_);
  }

 private:
  struct Block {
    Value opener;
    size_t depth;
  };

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ');
    text_ += fmt::format(format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  template <class... Args>
  void open(fmt::format_string<Args...> format, Args&&... args) {
    line("{} {{", fmt::format(format, std::forward<Args>(args)...));
    ++depth_;
  }

  void close() {
    --depth_;
    line("}}");
  }

  [[nodiscard]] std::string pointer(size_t array, std::string_view pointee) const {
    return fmt::format("{}{}{}*", dialect_.address_space, kernel_.arrays[array].written ? "" : "const ", pointee);
  }
  [[nodiscard]] std::string pointer(size_t array) const {
    const ir::ArrayInfo& info = kernel_.arrays[array];
    return pointer(array, fmt::format("{}{}", info.aliased ? "aliased_" : "", ir::name(info.type)));
  }
  /// Whether pointers need address-space keywords (OpenCL C). An array is then passed as a buffer and a byte offset.
  [[nodiscard]] bool has_address_spaces() const { return !dialect_.address_space.empty(); }

  /// Arrays of two types may wrap the same memory, which a C compiler otherwise assumes never happens.
  void declare_aliasing_types() {
    std::set<ir::Type> types;
    for (const ir::ArrayInfo& array : kernel_.arrays) {
      if (array.aliased) types.insert(array.type);
    }
    for (const ir::Type type : types) line("typedef {0} __attribute__((may_alias)) aliased_{0};", ir::name(type));
  }

  [[nodiscard]] std::string declaration(const ir::Parameter& parameter) const {
    const uint32_t k = parameter.index;
    if (parameter.kind == Kind::table) return fmt::format("{}u64* table", dialect_.address_space);
    if (parameter.kind == Kind::offset) return fmt::format("const u64 a{}_offset", k);
    if (parameter.kind == Kind::argument) {
      return fmt::format("const {} {}", ir::name(kernel_.arguments[k].type), kernel_.arguments[k].name);
    }
    const std::string keyword = kernel_.arrays[k].aliased ? "" : fmt::format(" {}", dialect_.restrict_keyword);
    if (has_address_spaces()) return fmt::format("{}{} a{}_buffer", pointer(k, "u8"), keyword, k);
    return fmt::format("{}{} a{}", pointer(k), keyword, k);
  }

  [[nodiscard]] std::string unpacked(const ir::Parameter& parameter, const std::string& word) const {
    if (parameter.kind == Kind::argument) return from_word(kernel_.arguments[parameter.index].type, word);
    if (parameter.kind == Kind::offset) return word;
    return fmt::format("({}){}", parameter.kind == Kind::table ? "u64*" : pointer(parameter.index), word);
  }

  void unpack() {
    for (size_t k = 0; k < kernel_.spilled.size(); ++k) {
      line("{} = {};", declaration(kernel_.spilled[k]), unpacked(kernel_.spilled[k], fmt::format("table[{}]", k)));
    }
    for (size_t k = 0; has_address_spaces() && k < kernel_.arrays.size(); ++k) {
      if (kernel_.arrays[k].space != ir::Space::device) continue;
      const std::string buffer =
          kernel_.staged ? fmt::format("({})table", pointer(k, "u8")) : fmt::format("a{}_buffer", k);
      line("{0} a{1} = ({0})({2} + a{1}_offset);", pointer(k), k, buffer);
    }
  }

  void declare_array(size_t k) {
    if (workspace_.contains(k)) return;
    const ir::ArrayInfo& array = kernel_.arrays[k];
    // The array is aligned so that the compiler can merge neighbouring accesses.
    const bool aligned = array.space == ir::Space::shared || dialect_.takes_words;
    line("{}{} a{}[{}]{};", array.space == ir::Space::shared ? dialect_.shared_space : "", ir::name(array.type), k,
         array.local_size() * array.parts,
         aligned ? fmt::format(" __attribute__((aligned({})))", dialect_.takes_words ? cache_line : ir::wide_bytes)
                 : "");
  }

  void print_entry() {
    std::string arguments;
    for (size_t k = 0; k < kernel_.parameters.size(); ++k) {
      arguments += unpacked(kernel_.parameters[k], fmt::format("words[{}]", k)) + ", ";
    }
    for (const auto& [k, offset] : workspace_) arguments += fmt::format("(void*)(workspace + {}), ", offset);
    open("\n{} {}(const u64* words, i64 begin, i64 end, u8* workspace)", dialect_.qualifiers(kernel_), kernel_.name);
    line("body({}begin, end);", arguments);
    close();
  }

  [[nodiscard]] std::string x(const ir::Instr& instr, size_t k) const { return operand(kernel_, instr.args[k]); }
  [[nodiscard]] std::string element(const ir::Instr& instr) const {
    return fmt::format("a{}[{}]", instr.imm, x(instr, 0));
  }
  [[nodiscard]] std::string wide_type(const ir::Instr& instr) const {
    return dialect_.wide_type(kernel_.arrays[instr.imm].type, kernel_.width(instr.imm));
  }
  [[nodiscard]] std::string wide_element(const ir::Instr& instr) const {
    return fmt::format("*({})&{}", pointer(instr.imm, wide_type(instr)), element(instr));
  }

  [[nodiscard]] std::string loaded(Value v) const {
    const ir::Instr& instr = kernel_[v];
    return pinned_[v] ? fmt::format("*(volatile __typeof__(*a{})*)&{}", instr.imm, element(instr)) : element(instr);
  }

  [[nodiscard]] std::string atomic(const ir::Instr& instr) const {
    AtomicCall call{
        instr.atomic, instr.type, kernel_.arrays[instr.imm].space == ir::Space::shared, '&' + element(instr), {}};
    for (size_t k = 1; k < instr.args.size(); ++k)
      call.operands += fmt::format(", ({}){}", ir::name(instr.type), x(instr, k));
    return dialect_.atomic(call);
  }

  [[nodiscard]] std::string expression(Value v) const {
    const ir::Instr& instr = kernel_[v];
    switch (instr.op) {
      case Op::read: return x(instr, 0);
      case Op::load: return loaded(v);
      case Op::load_if: return fmt::format("{} ? {} : 0", x(instr, 1), loaded(v));
      case Op::lane: return dialect_.wide_lane(x(instr, 0), instr.imm);
      case Op::atomic: return atomic(instr);
      default: return arithmetic(kernel_, instr);
    }
  }

  void store_wide(const ir::Instr& instr) {
    std::vector<std::string> lanes;
    for (size_t k = 1; k < instr.args.size(); ++k) lanes.push_back(x(instr, k));
    const std::string value = dialect_.wide_value(wide_type(instr), fmt::to_string(fmt::join(lanes, ", ")));
    if (kernel_.arrays[instr.imm].nontemporal) return line("NONTEMPORAL_STORE(&{}, ({}));", element(instr), value);
    line("{} = {};", wide_element(instr), value);
  }

  void statement(Value v) {
    const ir::Instr& instr = kernel_[v];
    switch (instr.op) {
      case Op::constant:
      case Op::argument:
      case Op::chunk_begin:
      case Op::chunk_end: return;
      case Op::variable: return line("{} v{} = {};", ir::name(instr.type), v, x(instr, 0));
      case Op::write: return line("{} = {};", x(instr, 0), x(instr, 1));
      case Op::local: return declare_array(instr.imm);
      case Op::barrier: return line("{};", ir::is_internal(instr) ? "SHARED_BARRIER" : "BARRIER");
      case Op::store: return line("{} = {};", element(instr), x(instr, 1));
      case Op::load_wide: return line("const {} v{} = {};", wide_type(instr), v, wide_element(instr));
      case Op::store_wide: return store_wide(instr);
      default:
        if (instr.type == ir::Type::none || instr.op == Op::range) return control(v);
        return line("const {} v{} = {};", ir::name(instr.type), v, expression(v));
    }
  }

  void control(Value v) {
    const ir::Instr& instr = kernel_[v];
    switch (instr.op) {
      case Op::if_:
        return ir::is_rare(instr) ? open("if ({}) /* rarely */", x(instr, 0)) : open("if ({})", x(instr, 0));
      case Op::else_: --depth_; return open("}} else");
      case Op::loop: return open("for (;;)");
      case Op::range:
        if (ir::is_independent(instr)) line("INDEPENDENT");
        if (!dialect_.sparse_row_pragma.empty() && ir::walks_sparse_row(kernel_, v))
          line("{}", dialect_.sparse_row_pragma);
        return open("for ({0} v{1} = {2}; v{1} < {3}; ++v{1})", ir::name(instr.type), v, x(instr, 0), x(instr, 1));
      case Op::block: blocks_.push_back({v, depth_}); return open("/* may end early */");
      case Op::break_if: return line("if ({}) break;", x(instr, 0));
      case Op::continue_if: return line("if ({}) continue;", x(instr, 0));
      case Op::return_if: return line("if ({}) goto done{};", x(instr, 0), blocks_.back().opener);
      default:
        close();
        if (blocks_.empty() || depth_ != blocks_.back().depth) return;
        line("done{}:;", blocks_.back().opener);
        blocks_.pop_back();
    }
  }

  const ir::Kernel& kernel_;
  const Dialect& dialect_;
  std::vector<bool> pinned_;
  std::string text_;
  size_t depth_ = 0;
  std::vector<Block> blocks_;
  std::map<size_t, int64_t> workspace_;
};

}  // namespace

int64_t workspace_bytes(const ir::Kernel& kernel) { return lay_out_workspace(kernel).rbegin()->second; }

std::string print_c(const ir::Kernel& kernel, const Dialect& dialect) { return Printer(kernel, dialect).run(); }

}  // namespace isokern::codegen
