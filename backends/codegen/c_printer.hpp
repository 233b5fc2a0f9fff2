// The one printer for C, CUDA C++ and OpenCL C. It prints lowered IR, so it decides nothing about semantics.
#pragma once

#include <string>
#include <string_view>

#include "core/ir/kernel.hpp"

namespace isokern::codegen {

struct AtomicCall {
  ir::Atomic kind;
  ir::Type type;
  bool shared;
  std::string address;   // to be cast to the right type of pointer
  std::string operands;  // each after a comma
};

struct Dialect {
  /// Defines i8, bool, f32 and f64, a macro such as SQRT_f32 for each operation that C has no operator for,
  /// and BITS_OF_f32, FROM_BITS_f32, THREAD_u32, and ROUNDED, which keeps a product from being fused into a sum.
  /// Where groups are threads, also GROUP, LOCAL_ITEM, BARRIER and SHARED_BARRIER, and SHUFFLE and BALLOT if it has
  /// those. Where one thread may run a whole group, INDEPENDENT, which stands before a loop over its items. On a
  /// CPU, STREAM(address, vector) and END_STREAMS, after which other threads see what was streamed.
  std::string_view prelude;
  /// What stands before the kernel's name.
  std::string (*qualifiers)(const ir::Kernel& kernel);
  /// An expression that gives the old value.
  std::string (*atomic)(const AtomicCall& call);
  /// What stands before the type of a pointer to device memory.
  std::string_view address_space = {};
  /// And before the declaration of a shared array.
  std::string_view shared_space = {};
  std::string_view restrict_keyword = "restrict";
  /// The exported function is `void name(const u64* words, i64 begin, i64 end, u8* workspace)`, with a word for each
  /// parameter.
  bool takes_words = false;
  /// Conditional interleaved loads are volatile, which keeps their loop scalar.
  bool pins_interleaved_loads = false;
  /// What stands before a loop for which ir::walks_sparse_row holds.
  std::string_view sparse_row_pragma = {};

  // Wide accesses, where a target has them.
  std::string (*wide_type)(ir::Type type, int lanes) = nullptr;
  std::string (*wide_value)(const std::string& type, const std::string& lanes) = nullptr;
  std::string (*wide_lane)(const std::string& vector, uint64_t lane) = nullptr;
};

/// For a dialect that takes words: the room for those of the kernel's own arrays that are too much for a stack.
int64_t workspace_bytes(const ir::Kernel& kernel);

/// Source that includes no header.
std::string print_c(const ir::Kernel& kernel, const Dialect& dialect);

}  // namespace isokern::codegen
