// Software prefetches. They pay in two kinds of straight code.
// - That of a plain launch may walk through more of memory at once than a processor's prefetchers follow. Offsets that
//   differ by a constant are one stream.
// - That of a group may load a block of an array, and then reduce it for so long that the processor cannot run ahead to
//   the next.
#include <algorithm>
#include <set>
#include <tuple>

#include "backends/llvm/function.hpp"
#include "core/compiler/vectorize/vectorize.hpp"

namespace isokern::llvm {
namespace {

using ir::Op;
using ir::Value;

constexpr int stream_bytes_ahead = 512;
constexpr int block_bytes_ahead = 3072;

bool is_stream(const ir::Kernel& kernel, const ir::Instr& instr) {
  if (instr.op != Op::load_lanes && instr.op != Op::store_lanes) return false;
  const auto is_one = [&](size_t k) {
    return kernel[instr.args[k]].op == Op::constant && kernel[instr.args[k]].imm == 1;
  };
  return kernel.arrays[instr.imm].space == ir::Space::device && is_one(1) && is_one(2);
}

}  // namespace

std::vector<int> plan_prefetches(const ir::Kernel& kernel) {
  constexpr size_t max_followed = 16;
  constexpr size_t min_block = 8;
  constexpr size_t min_operations = 5;  // for each load
  std::vector<int> distances(kernel.size());
  std::vector<Value> accesses;  // in the present straight code
  size_t operations = 0;        // on vectors, in the same
  size_t stores = 0;
  bool has_many_streams = false;
  const auto end_stretch = [&] {
    std::set<std::pair<uint64_t, Value>> streams;
    std::set<std::tuple<uint64_t, Value, int64_t>> vectors;  // that do not overlap
    for (const Value v : accesses) {
      const auto [base, constant] = ir::split_constant(kernel, kernel[v].args[0]);
      streams.emplace(kernel[v].imm, base);
      vectors.emplace(kernel[v].imm, base, constant / kernel[v].lanes);
    }
    has_many_streams = has_many_streams || (kernel.group_size == 0 && streams.size() > max_followed);
    const bool is_block = kernel.group_size > 0 && vectors.size() >= min_block && 2 * stores <= accesses.size() &&
                          operations >= min_operations * accesses.size() &&
                          std::ranges::none_of(accesses, [&](Value v) { return kernel.arrays[kernel[v].imm].written; });
    for (const Value v : accesses) distances[v] = is_block ? block_bytes_ahead : 0;
    accesses.clear();
    operations = stores = 0;
  };
  for (Value v = 0; v < kernel.size(); ++v) {
    if (ir::is_loop(kernel[v].op)) end_stretch();
    if (kernel[v].lanes > 1) ++operations;
    if (kernel[v].op == Op::store_lanes && kernel.arrays[kernel[v].imm].space != ir::Space::local) ++stores;
    if (is_stream(kernel, kernel[v]) && (kernel.group_size == 0 || kernel[v].op == Op::load_lanes))
      accesses.push_back(v);
  }
  end_stretch();
  for (Value v = 0; v < kernel.size() && has_many_streams; ++v)
    distances[v] = is_stream(kernel, kernel[v]) ? stream_bytes_ahead : 0;
  return distances;
}

void print_prefetch(Function& f, const ir::Instr& access, int bytes_ahead) {
  const Operand element = type_of(f.kernel.arrays[access.imm].type);
  const Operand offset = f.binary("add", f.value(access.args[0]), integer(64, bytes_ahead * 8 / element.bits));
  const Operand address = f.add({}, "getelementptr {}, ptr %a{}, {}", element.type(), access.imm, offset.typed());
  f.call("", "prefetch.p0",
         {{"ptr", address.name}, {"i32", "0"}, {"i32", "3"}, {"i32", "1"}});  // to read data, into all caches
}

}  // namespace isokern::llvm
