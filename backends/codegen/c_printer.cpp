#include "backends/codegen/c_printer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "backends/codegen/workspace.hpp"
#include "core/ir/kernel.hpp"
#include "core/support/fail.hpp"

namespace isokern::codegen {
namespace {

using ir::Op;
using ir::Type;
using ir::Value;
using Kind = ir::Parameter::Kind;

/// Returns the expression for the value of `type` in the low bytes of the u64 `word`.
std::string from_word(Type type, const std::string& word) {
  if (!ir::is_float(type)) return fmt::format("({}){}", ir::name(type), word);
  return fmt::format("FROM_BITS_{}(({}){})", ir::name(type), ir::name(ir::unsigned_of(type)), word);
}

template <class T, class Bits>
std::string float_literal(Type type, uint64_t bits, const char* suffix) {
  const auto value = std::bit_cast<T>(static_cast<Bits>(bits));
  if (!std::isnormal(value) && value != 0) return from_word(type, fmt::format("{:#x}UL", bits));
  // Hexadecimal is exact. It is spelled out here since fmt 9 leaves {:a} to printf, which follows the locale.
  const auto wide = std::bit_cast<uint64_t>(double{value});
  std::string fraction = fmt::format(".{:013x}", wide << 12 >> 12);
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  const int exponent = value == 0 ? 0 : std::ilogb(value);
  return fmt::format("{}0x{}{}p{:+}{}", std::signbit(value) ? "-" : "", value == 0 ? 0 : 1, fraction, exponent, suffix);
}

std::string literal(Type type, uint64_t bits) {
  if (type == Type::f32) return float_literal<float, uint32_t>(type, bits, "f");
  if (type == Type::f64) return float_literal<double, uint64_t>(type, bits, "");
  const char* suffix = type == Type::u64 ? "UL" : type == Type::i64 ? "L" : type == Type::u32 ? "U" : "";
  if (!ir::is_signed(type)) return fmt::format("{}{}", bits, suffix);
  const auto value = static_cast<int64_t>(bits);
  if (bits == ir::lowest(type)) return fmt::format("{}{} - 1", value + 1, suffix);  // -lowest overflows
  return fmt::format("{}{}", value, suffix);
}

/// Returns the C text that refers to a value: a literal, an argument's name or a variable's name.
std::string operand(const ir::Kernel& kernel, ir::Value value) {
  const ir::Instr& instr = kernel[value];
  if (instr.op == Op::argument) return kernel.arguments[instr.imm].name;
  if (instr.op == Op::chunk_begin) return "begin";
  if (instr.op == Op::chunk_end) return "end";
  if (instr.op != Op::constant) return fmt::format("v{}", value);
  const std::string text = literal(instr.type, instr.imm);
  return text[0] == '-' ? "(" + text + ")" : text;
}

/// Returns `a symbol b` with wrap-around. It computes in an unsigned type, since signed overflow is undefined in C and
/// narrow operands are promoted to a signed int.
std::string wrapping(Type type, const std::string& a, const char* symbol, const std::string& b) {
  if (ir::is_float(type) || type == Type::u32 || type == Type::u64) return fmt::format("{} {} {}", a, symbol, b);
  return fmt::format("({0})(({1}){2} {3} ({1}){4})", ir::name(type), ir::bytes(type) == 8 ? "u64" : "u32", a, symbol,
                     b);
}

std::string reinterpreted(Type to, Type from, const std::string& value) {
  if (ir::is_float(from)) return fmt::format("({})BITS_OF_{}({})", ir::name(to), ir::name(from), value);
  return from_word(to, value);
}

/// Returns a call of the dialect's macro for the operation and type, such as SQRT_f32.
std::string call(const ir::Kernel& kernel, const ir::Instr& instr) {
  std::string text(ir::info(instr.op).name);
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  text += fmt::format("_{}(", ir::name(instr.op == Op::unit_mma ? static_cast<Type>(instr.imm) : instr.type));
  for (size_t k = 0; k < instr.args.size(); ++k) text += (k > 0 ? ", " : "") + operand(kernel, instr.args[k]);
  return text + ')';
}

/// Returns the C expression for an arithmetic instruction.
std::string arithmetic(const ir::Kernel& kernel, const ir::Instr& instr) {
  const auto x = [&](size_t k) { return operand(kernel, instr.args[k]); };
  const auto infix = [&](const char* symbol) { return fmt::format("{} {} {}", x(0), symbol, x(1)); };
  const Type type = instr.type;
  switch (instr.op) {
    case Op::add: return wrapping(type, x(0), "+", x(1));
    case Op::sub: return wrapping(type, x(0), "-", x(1));
    case Op::mul: return ir::is_float(type) ? "ROUNDED(" + infix("*") + ")" : wrapping(type, x(0), "*", x(1));
    case Op::div: return infix("/");
    case Op::rem: return infix("%");
    case Op::neg: return ir::is_float(type) ? "-" + x(0) : wrapping(type, "0", "-", x(0));
    case Op::bit_and: return infix("&");
    case Op::bit_or: return infix("|");
    case Op::bit_xor: return infix("^");
    case Op::bit_not: return (type == Type::boolean ? "!" : "~") + x(0);
    case Op::shl: return wrapping(type, x(0), "<<", x(1));
    case Op::shr: return infix(">>");
    case Op::eq: return infix("==");
    case Op::ne: return infix("!=");
    case Op::lt: return infix("<");
    case Op::le: return infix("<=");
    case Op::select: return fmt::format("{} ? {} : {}", x(0), x(1), x(2));
    case Op::cast: return fmt::format("({}){}", ir::name(type), x(0));
    case Op::bit_cast: return reinterpreted(type, kernel[instr.args[0]].type, x(0));
    case Op::abs:
    case Op::min:
    case Op::max:
    case Op::sqrt:
    case Op::fma:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::rint:
    case Op::popcount:
    case Op::clz:
    case Op::mul_hi:
    case Op::from_half:
    case Op::to_half:
    case Op::fast_exp2:
    case Op::fast_log2:
    case Op::fast_sin:
    case Op::fast_cos:
    case Op::fast_sqrt:
    case Op::fast_rsqrt:
    case Op::fast_div: return call(kernel, instr);
    case Op::thread: return fmt::format("THREAD_{}", ir::name(type));
    case Op::group: return "GROUP";
    case Op::local_item: return "LOCAL_ITEM";
    case Op::shuffle: return fmt::format("SHUFFLE({}, {}, {})", x(0), x(1), instr.imm);
    case Op::ballot: return fmt::format("BALLOT({}, {})", x(0), instr.imm);
    default: detail::bug("the C printer does not know {}", ir::info(instr.op).name);
  }
}

constexpr std::string_view common_prelude = R"(typedef short i16; typedef int i32; typedef long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
)";

/// Returns a #line directive. All but the plainest characters of the file's name are escaped.
std::string line_directive(const Location& where) {
  std::string text = fmt::format("#line {} \"", std::max(where.line, 1U));
  for (const char c : std::string_view(where.file)) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    text += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return text + "\"\n";
}

class Printer {
 public:
  Printer(const ir::Kernel& kernel, const Dialect& dialect) : kernel_(kernel), dialect_(dialect) {
    if (dialect.takes_words) workspace_ = lay_out_workspace(kernel).offsets;
  }

  std::string run() {
    text_ = fmt::format("{}{}\n", common_prelude, dialect_.prelude);
    if (ir::uses(kernel_, Op::unit_mma)) text_ += dialect_.matrix_prelude;
    declare_aliasing_types();
    if (kernel_.cites_lines) source_line_ = &kernel_.lines.back();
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
    if (source_line_ != nullptr) text_ += line_directive(*source_line_);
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
         aligned ? fmt::format(" __attribute__((aligned({})))", dialect_.takes_words ? ir::line_bytes : ir::wide_bytes)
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
      case Op::load: return element(instr);
      case Op::load_if: return fmt::format("{} ? {} : 0", x(instr, 1), element(instr));
      case Op::member:
      case Op::lane: return dialect_.wide_lane(x(instr, 0), instr.imm);
      case Op::atomic: return atomic(instr);
      default: return arithmetic(kernel_, instr);
    }
  }

  void store_wide(const ir::Instr& instr) {
    std::vector<std::string> lanes;
    for (size_t k = 1; k < instr.args.size(); ++k) lanes.push_back(x(instr, k));
    const std::string value = dialect_.wide_value(wide_type(instr), fmt::to_string(fmt::join(lanes, ", ")));
    line("{} = {};", wide_element(instr), value);
  }

  void fence_if_due(const ir::Instr& instr) {
    constexpr int fmas_between_fences = 128;
    unfenced_fmas_ += instr.op == Op::fma ? 1 : 0;
    if (unfenced_fmas_ < fmas_between_fences || instr.op != Op::load) return;
    if (kernel_.arrays[instr.imm].space != ir::Space::shared) return;
    line("{};", dialect_.scheduling_fence);
    unfenced_fmas_ = 0;
  }

  void statement(Value v) {
    const ir::Instr& instr = kernel_[v];
    if (kernel_.cites_lines && instr.line.number > 0) source_line_ = &kernel_.lines[instr.line.number - 1];
    if (!dialect_.scheduling_fence.empty()) fence_if_due(instr);
    switch (instr.op) {
      case Op::constant:
      case Op::argument:
      case Op::chunk_begin:
      case Op::chunk_end: return;
      case Op::variable: return line("{} v{} = {};", ir::name(instr.type), v, x(instr, 0));
      case Op::write: return line("{} = {};", x(instr, 0), x(instr, 1));
      case Op::local: return declare_array(instr.imm);
      case Op::barrier:
        return line("{};", ir::is_internal(instr)          ? "SHARED_BARRIER"
                           : instr.imm == ir::warp_barrier ? "WARP_BARRIER"
                                                           : "BARRIER");
      case Op::store: return line("{} = {};", element(instr), x(instr, 1));
      case Op::load_wide: return line("const {} v{} = {};", wide_type(instr), v, wide_element(instr));
      case Op::unit_mma: return line("const auto v{} = {};", v, call(kernel_, instr));
      case Op::store_wide: return store_wide(instr);
      default:
        if (instr.type == ir::Type::none || instr.op == Op::range) return control(v);
        // NVRTC tries to evaluate each `const` integer, which takes cubic time in a long chain of them.
        return line("{} v{} = {};", ir::name(instr.type), v, expression(v));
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
        if (!dialect_.sparse_row_pragma.empty() && ir::is_sparse_row_loop(kernel_, v))
          line("{}", dialect_.sparse_row_pragma);
        else if (dialect_.loop_hint != nullptr && !dialect_.loop_hint(kernel_, v).empty())
          line("{}", dialect_.loop_hint(kernel_, v));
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
  std::string text_;
  const Location* source_line_ = nullptr;  // the user's line that the text comes from, if the kernel has lines
  size_t depth_ = 0;
  int unfenced_fmas_ = 0;
  std::vector<Block> blocks_;
  std::map<size_t, int64_t> workspace_;
};

}  // namespace

std::string print_c(const ir::Kernel& kernel, const Dialect& dialect) { return Printer(kernel, dialect).run(); }

}  // namespace isokern::codegen
