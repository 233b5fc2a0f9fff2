#include <algorithm>

#include "core/ir/kernel.hpp"
#include "core/support/fail.hpp"

namespace isokern::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel)
      : kernel_(kernel), visible_(kernel.size()), declared_(kernel.arrays.size(), kernel.size()) {}

  void run() {
    for (at_ = 0; at_ < kernel_.size(); ++at_) {
      const Instr& instr = kernel_[at_];
      const OpInfo& op = info(instr.op);
      require(op.exists_at(kernel_.stage), "does not exist at this stage");
      require(op.admits(instr.type), "cannot have this type");
      require(kernel_.stage < Stage::expanded || !(is_half(instr.type) || is_complex(instr.type)),
              "has a type that does not exist at this stage");
      require(kernel_.group_size > 0 || !is_collective(instr.op), "needs a group");
      check_visibility(instr);
      check_operands(instr);
      if (kernel_.stage >= Stage::lowered) check_lowered(instr);
      check_nesting(instr);
      visible_[at_] = true;
      defined_.push_back(at_);
    }
    if (!open_.empty()) detail::bug("kernel {} leaves a region open", kernel_.name);
  }

 private:
  struct Region {
    Op op;
    size_t first_defined;
  };

  void require(bool holds, const char* complaint) const {
    if (!holds) detail::bug("%{} ({}) of kernel {} {}", at_, info(kernel_[at_].op).name, kernel_.name, complaint);
  }

  [[nodiscard]] Type type(const Instr& instr, size_t operand) const { return kernel_[instr.args[operand]].type; }

  void require_count(const Instr& instr, size_t count) const {
    require(instr.args.size() == count, "has the wrong number of operands");
  }

  void require_types(const Instr& instr, size_t from, size_t to, Type expected) const {
    for (size_t k = from; k < to; ++k) require(type(instr, k) == expected, "has an operand of the wrong type");
  }

  void check_visibility(const Instr& instr) const {
    for (size_t k = 0; k < instr.args.size(); ++k) {
      const Value arg = instr.args[k];
      require(arg < at_ && visible_[arg] && kernel_[arg].type != Type::none, "uses a value that it cannot see");
      const bool wants_variable = k == 0 && (instr.op == Op::read || instr.op == Op::write);
      require((kernel_[arg].op == Op::variable) == wants_variable, "confuses a variable with a value");
      require((kernel_[arg].op == Op::load_wide) == (instr.op == Op::lane), "confuses a vector with a value");
      require(kernel_[arg].op != Op::unit_mma || instr.op == Op::member, "confuses a unit's sums with a value");
      const bool takes_any_lanes = instr.op == Op::any || instr.op == Op::extract;
      require(kernel_[arg].lanes == 1 || kernel_[arg].lanes == instr.lanes || takes_any_lanes, "mixes vectors");
    }
  }

  void check_operands(const Instr& instr) {
    const OperandForm form = info(instr.op).form;
    switch (form) {
      case OperandForm::leaf:
        require_count(instr, 0);
        require(instr.op != Op::argument ||
                    (instr.imm < kernel_.arguments.size() && kernel_.arguments[instr.imm].type == instr.type),
                "names no such argument");
        if (instr.op == Op::local) declare(instr);
        break;
      case OperandForm::unary:
      case OperandForm::binary:
      case OperandForm::ternary:
        require_count(instr, form == OperandForm::unary ? 1 : form == OperandForm::binary ? 2 : 3);
        require_types(instr, 0, instr.args.size(), instr.type);
        require(instr.op != Op::coordinate || instr.imm < static_cast<uint64_t>(kernel_.rank), "names no such axis");
        break;
      case OperandForm::shift:
        require_count(instr, 2);
        require_types(instr, 0, 1, instr.type);
        require(is_integer(type(instr, 1)), "needs an integer count");
        break;
      case OperandForm::compare:
        require_count(instr, 2);
        require_types(instr, 1, 2, type(instr, 0));
        break;
      case OperandForm::choice:
        require_count(instr, 3);
        require_types(instr, 0, 1, Type::boolean);
        require_types(instr, 1, 3, instr.type);
        break;
      case OperandForm::conversion:
        require_count(instr, 1);
        require(instr.op != Op::bit_cast || bytes(type(instr, 0)) == bytes(instr.type), "changes the size");
        break;
      case OperandForm::test:
        require_count(instr, 1);
        require_types(instr, 0, 1, Type::boolean);
        break;
      case OperandForm::special: check_special(instr); break;
    }
  }

  void check_special(const Instr& instr) const {
    if (instr.op == Op::read || instr.op == Op::lane) {
      require_count(instr, 1);
      require_types(instr, 0, 1, instr.type);
      require(instr.op == Op::read || instr.imm < static_cast<uint64_t>(kernel_.width(kernel_[instr.args[0]].imm)),
              "names no such lane");
    } else if (instr.op == Op::complex) {
      require_count(instr, 2);
      require_types(instr, 0, 2, part_of(instr.type));
    } else if (instr.op == Op::real || instr.op == Op::imag) {
      require_count(instr, 1);
      require(is_complex(type(instr, 0)) && part_of(type(instr, 0)) == instr.type, "has an operand of the wrong type");
    } else if (instr.op == Op::yield || instr.op == Op::member) {
      require_count(instr, 1);
    } else if (instr.op == Op::unit_mma) {
      require(instr.args.size() > unit_sums, "lacks an operand");
      require_types(instr, instr.args.size() - unit_sums, instr.args.size(), instr.type);
    } else if (instr.op == Op::pack) {
      require_count(instr, 2);
      require_types(instr, 0, 1, instr.type);
    } else if (instr.op == Op::print || instr.op == Op::check) {
      require(instr.op == Op::print || (!instr.args.empty() && type(instr, 0) == Type::boolean), "has no condition");
    } else if (instr.op == Op::write) {
      require_count(instr, 2);
      require_types(instr, 1, 2, type(instr, 0));
      require(instr.lanes == kernel_[instr.args[0]].lanes, "writes a vector to a scalar");
    } else if (instr.op == Op::insert) {
      require_count(instr, 3);
      require_types(instr, 2, 3, instr.type);
    } else if (is_vector_access(instr.op)) {
      require(instr.imm < kernel_.arrays.size() && instr.args.size() > 1, "names no array, or lacks an operand");
      const Type moved = instr.type == Type::none ? type(instr, instr.args.size() - 1) : instr.type;
      require(moved == kernel_.arrays[instr.imm].type, "does not have its array's type");
    } else {
      check_access(instr);
    }
  }

  void check_access(const Instr& instr) const {
    require(instr.imm < kernel_.arrays.size(), "names no such array");
    const ArrayInfo& array = kernel_.arrays[instr.imm];
    require(array.space != Space::local || (declared_[instr.imm] < at_ && visible_[declared_[instr.imm]]),
            "uses a local array that it cannot see");

    require(instr.part < array.parts, "names no such part");
    const size_t indices = is_coordinate_access(instr.op) ? static_cast<size_t>(array.rank) : 1;
    require(is_atomic(instr.op) == (instr.atomic != Atomic::none), "confuses an atomic access with a plain one");
    if (is_atomic(instr.op)) {
      require(array.written && array.space != Space::local, "is atomic on an array that others cannot write");
      require(bytes(instr.type) >= 4 && bytes(instr.type) == bytes(array.type), "does not have its array's size");
      require(instr.atomic != Atomic::add_digit || (instr.type == Type::i64 && indices == 1), "has no digits");
      require_count(instr, indices + operand_count(instr.atomic));
      require_types(instr, indices, instr.args.size(), instr.type);
    } else if (instr.type == Type::none) {
      require(array.written, "writes an array that is not marked as written");
      require_count(instr, indices + (instr.op == Op::store_wide ? static_cast<size_t>(kernel_.width(instr.imm)) : 1));
      require_types(instr, indices, instr.args.size(), array.type);
    } else {
      require(instr.type == array.type, "does not have its array's type");
      require_count(instr, indices + (instr.op == Op::load_if ? 1 : 0));
      require_types(instr, indices, instr.args.size(), Type::boolean);
    }
    for (size_t k = 0; k < indices; ++k) {
      require(type(instr, k) == Type::i64 || (type(instr, k) == Type::i32 && !is_element_access(instr.op)),
              "has an index of the wrong type");
    }
  }

  void declare(const Instr& instr) {
    require(instr.imm < kernel_.arrays.size() && kernel_.arrays[instr.imm].space == Space::local,
            "names no local array");
    declared_[instr.imm] = at_;
  }

  void check_lowered(const Instr& instr) const {
    const bool is_scalar = is_offset_access(instr.op) || instr.op == Op::if_ || is_exit(instr.op);
    require(!is_scalar || instr.lanes == 1, "takes no vector");
    if (instr.op == Op::range) {
      require(kernel_[instr.args[2]].op == Op::constant && kernel_[instr.args[2]].imm == 1, "has a step other than 1");
    } else if (instr.op == Op::cast) {
      require(instr.type != Type::boolean && type(instr, 0) != Type::boolean, "converts a bool");
    } else if (info(instr.op).form == OperandForm::compare) {
      require(type(instr, 0) != Type::boolean, "compares bools");
    } else if (instr.op == Op::abs || instr.op == Op::min || instr.op == Op::max) {
      require(is_float(instr.type), "takes only floats at this stage");
    } else if (instr.op == Op::return_if) {
      require(inside([](Op op) { return op == Op::block; }), "is outside a block");
    }
  }

  template <class Test>
  [[nodiscard]] bool inside(Test test) const {
    return std::ranges::any_of(open_, [&](const Region& region) { return test(region.op); });
  }

  void check_nesting(const Instr& instr) {
    if (instr.op == Op::break_if || instr.op == Op::continue_if) require(inside(is_loop), "is outside a loop");
    if (instr.op == Op::else_ || instr.op == Op::end) {
      require(!open_.empty() && (instr.op == Op::end || open_.back().op == Op::if_), "closes nothing");
      for (; defined_.size() > open_.back().first_defined; defined_.pop_back()) visible_[defined_.back()] = false;
      open_.pop_back();
    }
    if (opens_region(instr.op) || instr.op == Op::else_) open_.push_back({instr.op, defined_.size()});
  }

  const Kernel& kernel_;
  Value at_ = 0;
  std::vector<bool> visible_;
  std::vector<Value> declared_;  // for each local array, its `local`
  std::vector<Value> defined_;
  std::vector<Region> open_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace isokern::ir
