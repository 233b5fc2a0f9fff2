// Prints a lowered kernel as C, CUDA C++ or OpenCL C. Lowering has settled all semantics, so a dialect only chooses
// spellings.
#pragma once

#include <string>
#include <string_view>

#include "core/ir/kernel.hpp"

namespace isokern::codegen {

/// An atomic operation, with its operands already printed, for a dialect to spell.
struct AtomicCall {
  ir::Atomic kind;
  ir::Type type;
  bool shared;
  std::string address;   // the dialect casts it to the right pointer type
  std::string operands;  // each operand is preceded by a comma
};

/// The spellings in which one C-like language differs from the others.
struct Dialect {
  /// The text at the top of every source. It defines i8, bool, f32 and f64; a macro such as SQRT_f32 for each operation
  /// that C has no operator for; BITS_OF_f32, FROM_BITS_f32 and THREAD_u32; and ROUNDED, which keeps a product from
  /// being fused into a sum. Where a group's items are threads, it also defines GROUP, LOCAL_ITEM, BARRIER and
  /// SHARED_BARRIER, and SHUFFLE and BALLOT if the target has them.
  std::string_view prelude;
  /// What follows that in a kernel that uses a matrix unit. It defines UNIT_MMA_f16 and so on, which give vectors.
  std::string_view matrix_prelude = {};
  /// Returns the qualifiers and return type that precede the kernel's name.
  std::string (*qualifiers)(const ir::Kernel& kernel);
  /// Returns an expression that performs the atomic operation and gives the old value.
  std::string (*atomic)(const AtomicCall& call);
  /// The keyword that precedes the type of a pointer to device memory.
  std::string_view address_space = {};
  /// The keyword that precedes the declaration of a shared array.
  std::string_view shared_space = {};
  std::string_view restrict_keyword = "restrict";
  /// Whether the exported function is `void name(const u64* words, i64 begin, i64 end, u8* workspace)`, with one word
  /// for each parameter.
  bool takes_words = false;
  /// The pragma that precedes a loop over a sparse row, which is one that gathers at indices that it loads.
  std::string_view sparse_row_pragma = {};
  /// Returns the line that precedes any other counted loop, or nothing.
  std::string_view (*loop_hint)(const ir::Kernel& kernel, ir::Value loop) = nullptr;
  /// The statement that no instruction is moved across. It divides long runs of products of shared memory: AMD's
  /// scheduler would start their loads early until all registers are taken, and its allocator would then spill.
  std::string_view scheduling_fence = {};

  // The spellings of a vector's type, of a vector made from its lanes, and of one lane. They are null if the target has
  // no vector accesses.
  std::string (*wide_type)(ir::Type type, int vector_width) = nullptr;
  std::string (*wide_value)(const std::string& type, const std::string& lanes) = nullptr;
  std::string (*wide_lane)(const std::string& vector, uint64_t lane) = nullptr;
};

/// Returns the source of a lowered kernel. It includes no header.
std::string print_c(const ir::Kernel& kernel, const Dialect& dialect);

}  // namespace isokern::codegen
