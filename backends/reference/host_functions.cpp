// Computes the functions of the host's Vecs and Mats, by interpreting the code that a kernel would run.
#include <cstring>
#include <isokern/detail/places.hpp>

#include "backends/reference/item.hpp"
#include "core/compiler/pipeline.hpp"
#include "core/device/backend.hpp"
#include "core/platform/float_mode.hpp"
#include "core/support/process.hpp"
#include "core/support/recent_table.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

/// An expanded function. It leaves each leaf of its result in a local array, and those are its last arrays.
struct HostFunction {
  std::vector<Node> nodes;
  ir::Kernel kernel;
  std::vector<reference::Step> steps;
};

struct HostEvaluator {
  Tape tape;
  RecentTable<HostFunction> known;
  reference::WrittenBytes written;

  const HostFunction& find() {
    const std::vector<Node>& nodes = tape.recording.nodes;
    const uint64_t hash = hash_of(nodes);
    const auto is_same = [&](const HostFunction& each) { return has_same_nodes(each.nodes, nodes); };
    if (const HostFunction* const found = known.find(hash, is_same)) return *found;
    const ir::PassContext context{.target = {.model = ir::Target::Model::interpreter}};
    ir::Kernel kernel = decode(nodes);
    kernel.name = "ik_host_function";
    kernel = ir::run_passes(ir::Phase::expand, {std::move(kernel)}, context).kernel;
    std::vector<reference::Step> steps = reference::find_steps(kernel);
    return known.add(hash) = {nodes, std::move(kernel), std::move(steps)};
  }
};

}  // namespace

void evaluate_on_host(Callback<Handle()> function, LeafList leaves, bool is_place, void* result) {
  const Tape::Suspension kernel_in_progress;
  const IeeeFloatMode mode;
  auto& evaluator = per_thread<HostEvaluator>();
  const Location where = kernel_in_progress.near();
  evaluator.tape.start(where);
  const Handle value = function();
  const Handle first = zero(Type::i64, where);
  for (const Leaf& leaf : leaves) {
    // A local array holds a 16-bit float as a float.
    const Type type = ir::is_half(leaf.type) ? Type::u16 : leaf.type;
    const Handle number = is_place ? part_at(value, leaf.offset, leaf.type) : value;
    const Handle array = declare_array(Op::local, type, 1, where);
    assign(declared_element(array, 1, type, {{&first, 1}, true, where}).handle,
           type == leaf.type ? number : apply(Op::bit_cast, type, number));
  }
  Tape::stop();
  evaluator.tape.finish();

  const HostFunction& code = evaluator.find();
  const Recording& recording = evaluator.tape.recording;
  const Shape shape;
  const Launch launch{1, {}, shape, recording};
  reference::Run run{code.kernel, code.steps, launch, {code.kernel, recording, evaluator.written, 1}};
  reference::Item item(run, 0);
  item.start(0, 0);
  item.advance();
  size_t array = code.kernel.arrays.size() - leaves.size();
  for (const Leaf& leaf : leaves) {
    std::memcpy(static_cast<char*>(result) + leaf.offset, run.memory[array++].first,
                static_cast<size_t>(ir::bytes(leaf.type)));
  }
}

}  // namespace isokern::detail
