// The Kernel model needs no merge instructions, so regions become plain branches. Variables stay in memory, for the
// driver to promote.
#include "backends/codegen/spirv.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "backends/codegen/spirv_module.hpp"

namespace isokern::codegen {
namespace {

using ir::Op;
using ir::Type;
using ir::Value;
using Id = SpirvModule::Id;
using Kind = ir::Parameter::Kind;

class Writer {
 public:
  explicit Writer(const ir::Kernel& kernel)
      : kernel_(kernel),
        values_(kernel.size()),
        arguments_(kernel.arguments.size()),
        arrays_(kernel.arrays.size()),
        offsets_(kernel.arrays.size()) {}

  std::string run() {
    for (const ir::Parameter& parameter : kernel_.parameters) declare(parameter);
    for (size_t k = 0; k < kernel_.spilled.size(); ++k) unpack(kernel_.spilled[k], k);
    for (size_t k = 0; k < kernel_.arrays.size(); ++k) locate(k);
    for (Value v = 0; v < kernel_.size(); ++v) values_[v] = instruction(v);
    return m_.finish(kernel_.name, kernel_.group_size);
  }

 private:
  /// An open branch, loop or block, with its labels.
  struct Region {
    Op op;
    Id next;  // the label of a branch's other side, or of the end of a loop's iteration
    Id exit;
    Id head = {};
    Id counter = {};
    Type type = Type::none;  // the type of the counter
  };

  Id device_pointer(Type type, int vector_width = 1) {
    return m_.pointer(storage_class(ir::Space::device), m_.type(type, vector_width));
  }

  Id& slot(const ir::Parameter& parameter) {
    if (parameter.kind == Kind::table) return table_;
    return (parameter.kind == Kind::pointer  ? arrays_
            : parameter.kind == Kind::offset ? offsets_
                                             : arguments_)[parameter.index];
  }

  void declare(const ir::Parameter& parameter) {
    const Id type = parameter.kind == Kind::pointer ? device_pointer(Type::u8)
                    : parameter.kind == Kind::table ? device_pointer(Type::u64)
                                                    : m_.type(ir::parameter_type(kernel_, parameter));
    slot(parameter) = m_.parameter(m_.fresh(), type);
    if (parameter.kind == Kind::pointer && !kernel_.arrays[parameter.index].aliased) {
      m_.decorate(slot(parameter), "FuncParamAttr NoAlias");
    }
  }

  void unpack(const ir::Parameter& parameter, size_t position) {
    const Type type = ir::parameter_type(kernel_, parameter);
    const Id address = m_.emit("OpPtrAccessChain", device_pointer(Type::u64), table_, m_.constant(Type::u64, position));
    const Id low = spirv_cast(m_, ir::unsigned_of(type), Type::u64, load(address, Type::u64));
    slot(parameter) = spirv_bit_cast(m_, type, ir::unsigned_of(type), low);
  }

  /// Sets arrays_[k] to the pointer to a device array's first element, or to the variable that holds a shared or local
  /// array.
  void locate(size_t k) {
    const ir::ArrayInfo& array = kernel_.arrays[k];
    if (array.space != ir::Space::device) {
      const Id type = m_.array(m_.type(array.type), array.local_size() * array.parts);
      arrays_[k] = array.space == ir::Space::local ? m_.variable(m_.fresh(), type) : m_.shared_variable(type);
      return;
    }
    const Id bytes = device_pointer(Type::u8);
    const Id buffer = kernel_.staged ? m_.emit("OpBitcast", bytes, table_) : arrays_[k];
    const Id first = m_.emit("OpPtrAccessChain", bytes, buffer, offsets_[k]);
    arrays_[k] = ir::bytes(array.type) == 1 ? first : m_.emit("OpBitcast", device_pointer(array.type), first);
  }

  Id element(size_t array, const Id& offset) {
    const ir::ArrayInfo& info = kernel_.arrays[array];
    if (info.space != ir::Space::device) {
      return m_.emit("OpAccessChain", m_.pointer(storage_class(info.space), m_.type(info.type)), arrays_[array],
                     offset);
    }
    return m_.emit("OpPtrAccessChain", device_pointer(info.type), arrays_[array], offset);
  }

  /// An access chain takes its index as signed, so a narrow one is extended first.
  Id element(const ir::Instr& access) {
    return element(access.imm, spirv_cast(m_, Type::i64, kernel_[access.args[0]].type, values_[access.args[0]]));
  }

  Id wide_element(const ir::Instr& access) {
    return m_.emit("OpBitcast", device_pointer(kernel_.arrays[access.imm].type, kernel_.width(access.imm)),
                   element(access));
  }

  Id load(const Id& address, Type type, int vector_width = 1) {
    return m_.emit("OpLoad", m_.type(type, vector_width), address, "Aligned", ir::bytes(type) * vector_width);
  }

  void store(const Id& address, const Id& value, Type type, int vector_width = 1) {
    m_.add("OpStore {} {} Aligned {}", address, value, ir::bytes(type) * vector_width);
  }

  Id variable(Type type, const Id& first) {
    Id address = m_.variable(m_.fresh(), m_.type(type));
    store(address, first, type);
    return address;
  }

  void label(const Id& id) { m_.add("{} = OpLabel", id); }

  void fall_into(const Id& id) {
    m_.add("OpBranch {}", id);
    label(id);
  }

  /// Jumps to `target` if the condition equals `when`, and otherwise falls through.
  void branch_if(const Id& condition, bool when, const Id& target) {
    const Id onward = m_.fresh();
    m_.add("OpBranchConditional {} {} {}", condition, when ? target : onward, when ? onward : target);
    label(onward);
  }

  Region& open(Op op) { return regions_.emplace_back(Region{op, m_.fresh(), m_.fresh()}); }

  void open_if(const Id& condition) { branch_if(condition, false, open(Op::if_).next); }

  void open_else() {
    Region& region = regions_.back();
    m_.add("OpBranch {}", region.exit);
    label(std::exchange(region.next, m_.fresh()));
  }

  /// Opens a counted loop, and returns the counter's value in the current iteration.
  Id open_range(Type type, const Id& start, const Id& stop) {
    Region& region = open(Op::range);
    region.type = type;
    region.counter = variable(type, start);
    fall_into(region.head = m_.fresh());
    Id count = load(region.counter, type);
    branch_if(m_.emit(ir::is_signed(type) ? "OpSLessThan" : "OpULessThan", m_.type(Type::boolean), count, stop), false,
              region.exit);
    return count;
  }

  void close() {
    const Region region = std::move(regions_.back());
    regions_.pop_back();
    fall_into(region.next);
    if (region.op == Op::range) {
      const Type type = region.type;
      store(region.counter, m_.emit("OpIAdd", m_.type(type), load(region.counter, type), m_.constant(type, 1)), type);
    }
    m_.add("OpBranch {}", ir::is_loop(region.op) ? region.head : region.exit);
    label(region.exit);
  }

  void leave_if(Op op, const Id& condition) {
    const Region& region = *std::find_if(regions_.rbegin(), regions_.rend(), [op](const Region& open) {
      return op == Op::return_if ? open.op == Op::block : ir::is_loop(open.op);
    });
    branch_if(condition, true, op == Op::continue_if ? region.next : region.exit);
  }

  Id load_if(const ir::Instr& instr) {
    const Id result = variable(instr.type, m_.constant(instr.type, 0));
    open_if(values_[instr.args[1]]);
    store(result, load(element(instr), instr.type), instr.type);
    close();
    return load(result, instr.type);
  }

  Id built_in(std::string_view name, Type type) { return spirv_cast(m_, type, Type::u64, m_.built_in(name)); }

  void store_wide(const ir::Instr& instr, std::span<const Id> lanes) {
    const Type type = kernel_.arrays[instr.imm].type;
    const Id vector =
        m_.emit("OpCompositeConstruct", m_.type(type, kernel_.width(instr.imm)), fmt::to_string(fmt::join(lanes, " ")));
    store(wide_element(instr), vector, type, kernel_.width(instr.imm));
  }

  /// Emits instruction `v`, and returns the id of its value, which is empty if it has none.
  Id instruction(Value v) {
    const ir::Instr& instr = kernel_[v];
    std::vector<Id> x;
    x.reserve(instr.args.size());
    for (const Value arg : instr.args) x.push_back(values_[arg]);
    switch (instr.op) {
      case Op::constant: return m_.constant(instr.type, instr.imm);
      case Op::argument: return arguments_[instr.imm];
      case Op::thread: return built_in("GlobalInvocationId", instr.type);
      case Op::group: return built_in("WorkgroupId", instr.type);
      case Op::local_item: return built_in("LocalInvocationId", instr.type);
      case Op::atomic:
        return spirv_atomic(m_, instr, kernel_.arrays[instr.imm], element(instr), std::span(x).subspan(1));
      case Op::variable: return variable(instr.type, x[0]);
      case Op::read: return load(x[0], instr.type);
      case Op::load: return load(element(instr), instr.type);
      case Op::load_if: return load_if(instr);
      case Op::load_wide: return load(wide_element(instr), instr.type, kernel_.width(instr.imm));
      case Op::lane: return m_.emit("OpCompositeExtract", m_.type(instr.type), x[0], instr.imm);
      case Op::range: return open_range(instr.type, x[0], x[1]);
      case Op::write: store(x[0], x[1], kernel_[instr.args[0]].type); break;
      case Op::local: break;
      case Op::barrier: spirv_barrier(m_, instr); break;
      case Op::store: store(element(instr), x[1], kernel_.arrays[instr.imm].type); break;
      case Op::store_wide: store_wide(instr, std::span(x).subspan(1)); break;
      case Op::if_: open_if(x[0]); break;
      case Op::else_: open_else(); break;
      case Op::loop: fall_into(open(Op::loop).head = m_.fresh()); break;
      case Op::block: open(Op::block); break;
      case Op::end: close(); break;
      case Op::break_if:
      case Op::continue_if:
      case Op::return_if: leave_if(instr.op, x[0]); break;
      default: return spirv_arithmetic(m_, kernel_, instr, x);
    }
    return {};
  }

  const ir::Kernel& kernel_;
  SpirvModule m_;
  std::vector<Id> values_;
  std::vector<Id> arguments_;
  std::vector<Id> arrays_;
  std::vector<Id> offsets_;
  Id table_;
  std::vector<Region> regions_;
};

}  // namespace

std::string write_spirv(const ir::Kernel& kernel) { return Writer(kernel).run(); }

}  // namespace isokern::codegen
