// The passes, each alone on a small kernel, and the list that runs them. To test a pass, write its input with a Builder
// or trace a lambda, and call `run` with its name. Whether generated code is right is the conformance suite's business.
#include <filesystem>

#include "core/compiler/pipeline.hpp"
#include "core/ir/builder.hpp"
#include "core/runtime/capture/capture.hpp"
#include "core/support/file.hpp"
#include "tests/internal/mock_device.hpp"

namespace passes_tests {

using namespace isokern::ir;

namespace {

using Floats = ik::Array<float>;
using Kind = Schedule::Kind;

constexpr Target gpu{.model = Target::Model::threads};

/// Runs one pass, whether or not the list would, and verifies its result.
Kernel run(std::string_view name, Kernel kernel, const PassContext& context = {}) {
  const auto passes = all_passes();
  const auto pass = std::ranges::find(passes, name, &Pass::name);
  REQUIRE(pass != passes.end());
  if (pass->phase == Phase::expand) kernel.stage = Stage::expanding;
  Kernel result = pass->run(kernel, context);
  verify(result);
  return result;
}

/// The traced IR of the one launch that `action` makes.
template <class Action>
Kernel traced(const Action& action) {
  Kernel kernel;
  const test::ScopedDevice device(test::mock_device({}, [](const Kernel&) {}));
  const ik::detail::CaptureScope scope(ik::device().state(), [&](const ik::detail::PendingLaunch& launch) {
    kernel = ik::detail::decode(launch.recording.nodes);
  });
  action();
  return kernel;
}

/// The traced IR of `a[i] = function(a[i])`.
template <class T, class Function>
Kernel traced_map(const Function& function) {
  return traced([&] {
    const auto a = ik::empty<T>(8);
    ik::launch(8, [&](const ik::Index& i) { a[i] = function(ik::Val<T>(a[i])); });
  });
}

/// An addressed kernel that stores `body(b, item)` to its one array, at the item's offset.
template <class Body>
Kernel addressed(Type type, const Body& body) {
  Builder b({.name = "k", .rank = 1, .arrays = {{.type = type, .rank = 1, .written = true, .aliased = false}}},
            Stage::addressed);
  const Value item = b.emit({Op::item, Type::i64});
  b.append({Op::store, Type::none, 0, {item, body(b, item)}});
  return b.finish();
}

Value load(Builder& b, Value offset) { return b.append({Op::load, b.kernel().arrays[0].type, 0, {offset}}); }

auto count(const Kernel& kernel, Op op) { return std::ranges::count(kernel.code, op, &Instr::op); }

const Instr& first(const Kernel& kernel, Op op) {
  const auto found = std::ranges::find(kernel.code, op, &Instr::op);
  REQUIRE(found != kernel.code.end());
  return *found;
}

}  // namespace

TEST_CASE("the phases of the list come in order, and only dead code is removed twice in one") {
  CHECK(std::ranges::is_sorted(all_passes(), {}, &Pass::phase));
  for (const Pass& pass : all_passes()) {
    INFO(pass.name);
    const auto is_same = [&](const Pass& other) { return other.name == pass.name && other.phase == pass.phase; };
    CHECK((std::ranges::count_if(all_passes(), is_same) == 1 || pass.name == "remove_dead_code"));
  }
}

TEST_CASE("expand_collectives uses shuffles where the target has them, and else shared memory") {
  const Kernel kernel = traced([] {
    const auto a = ik::empty<float>(32);
    ik::launch_groups(1, 32, [&](const ik::Group& g) { a[g.local()] = g.reduce(a[g.local()], ik::Sum{}); });
  });
  const Kernel shuffled = run("expand_collectives", kernel, {.target = {.has_shuffles = true}});
  CHECK(count(shuffled, Op::shuffle) == 5 + 1);  // a tree of 32, and the broadcast of its total
  CHECK(declared_bytes(shuffled, Space::shared) == 0);

  const Kernel shared = run("expand_collectives", kernel);
  CHECK(count(shared, Op::shuffle) + count(shared, Op::reduce) == 0);
  CHECK(count(shared, Op::barrier) == 1 + 5 + 1);
}

TEST_CASE("check_bounds predicates a guarded store, and write_reports turns its check into the log's atomics") {
  const Kernel kernel = run("add_log", traced([] {
                              const auto a = ik::empty<int32_t>(8);
                              ik::launch(8, [&](const ik::Index& i) { a[a[i]] = 1; });
                            }),
                            {.scalar_count = 1});
  REQUIRE(kernel.reports);
  CHECK(kernel.arrays.at(kernel.reports->log).internal);

  const Kernel checked = run("check_bounds", kernel, {.guards = {{}, {Guard::Kind::wide, 1}}});
  CHECK((&first(checked, Op::store_linear) - 1)->op == Op::if_);
  CHECK(count(checked, Op::check) == 1);

  const Kernel reporting = run("write_reports", checked);
  CHECK(count(reporting, Op::check) == 0);
  CHECK(first(reporting, Op::atomic_linear).imm == kernel.reports->log);
}

TEST_CASE("rewrite_fast_math contracts a product and a sum, unless the target's fma is not exact") {
  const Kernel kernel = traced_map<float>([](const auto& x) { return x * x + x; });
  CHECK(count(run("rewrite_fast_math", kernel), Op::fma) == 1);
  CHECK(count(run("rewrite_fast_math", kernel, {.target = {.inexact = {.fma_f32 = true}}}), Op::fma) == 0);
}

TEST_CASE("widen_halves computes in f32 and stores u16") {
  const Kernel kernel = run("widen_halves", traced_map<ik::half>([](const auto& x) { return x * x; }));
  CHECK_FALSE(uses(kernel, Type::f16));
  CHECK(kernel.arrays[0].type == Type::u16);
  CHECK(uses(kernel, Type::f32));
}

TEST_CASE("expand_functions leaves only arithmetic, with slow paths in rare branches") {
  const Kernel kernel = run("expand_functions", traced_map<float>([](const auto& x) { return sin(x); }));
  CHECK(std::ranges::none_of(kernel.code,
                             [](const Instr& instr) { return info(instr.op).category == Category::function; }));
  CHECK(is_rare(first(kernel, Op::if_)));
}

TEST_CASE("split_complex moves a complex number as two floats") {
  const Kernel kernel = run("split_complex", traced_map<std::complex<float>>([](const auto& z) { return z; }));
  CHECK(kernel.stage == Stage::expanded);
  CHECK(kernel.arrays[0].parts == 2);
  CHECK(count(kernel, Op::load_linear) == 2);
  CHECK(count(kernel, Op::store_linear) == 2);
}

TEST_CASE("resolve_addresses compiles in unit strides and constants, and passes the rest") {
  const Kernel kernel = run("split_complex", traced_map<int32_t>([](const auto& x) { return x + 7; }));
  const auto arguments = [&](uint64_t unit_axes, ScalarClass::Kind seven) {
    const LayoutKey layout{.axes = {LayoutKey::merged},
                           .patterns = {{.is_affine = true, .rank = 1, .unit_axes = unit_axes}},
                           .arrays = {{}}};
    const Kernel result = run("resolve_addresses", kernel,
                              {.patterns = find_access_patterns(kernel), .layout = layout, .scalars = {{seven, 7}}});
    CHECK(count(result, Op::load) == 1);
    return result.arguments.size();
  };
  CHECK(arguments(1, ScalarClass::Kind::constant) == 0);
  CHECK(arguments(0, ScalarClass::Kind::constant) == 1);
  CHECK(arguments(0, ScalarClass::Kind::small) == 2);
}

TEST_CASE("narrow_integers uses 32-bit offsets on a GPU, only if the launch is narrow") {
  const Kernel kernel =
      addressed(Type::f32, [](Builder& b, Value i) { return load(b, b.op(Op::add, i, b.like(i, 1))); });
  const auto offset_type = [&](bool narrow, const Target& target) {
    const Kernel result = run("narrow_integers", kernel, {.target = target, .layout = {.narrow = narrow}});
    return result[first(result, Op::load).args[0]].type;
  };
  CHECK(offset_type(true, gpu) == Type::i32);
  CHECK(offset_type(false, gpu) == Type::i64);
  CHECK(offset_type(true, {}) == Type::i64);
}

TEST_CASE("lower_atomics builds a float addition from compare-and-swap, where the target has none") {
  const Kernel kernel = addressed(Type::f32, [](Builder& b, Value i) {
    return b.append({.op = Op::atomic, .type = Type::f32, .args = {i, b.real(Type::f32, 1)}, .atomic = Atomic::add});
  });
  const auto swaps = [&](const Target& target) {
    return std::ranges::count(run("lower_atomics", kernel, {.target = target}).code, Atomic::cas, &Instr::atomic);
  };
  CHECK(swaps(gpu) == 1);
  CHECK(swaps({.model = Target::Model::threads, .has_float_atomic_add = true}) == 0);
}

TEST_CASE("legalize keeps a divisor of 0 or -1 from a division, and spells out min") {
  const Kernel kernel = run("legalize", addressed(Type::i32, [](Builder& b, Value i) {
                              const Value x = load(b, i);
                              return b.op(Op::min, b.op(Op::div, b.like(x, 100), x), x);
                            }));
  CHECK(kernel[first(kernel, Op::div).args[1]].op == Op::select);
  CHECK(count(kernel, Op::min) == 0);
}

TEST_CASE("remove_dead_code drops unused values, and variables that are only written") {
  const Kernel kernel = run("remove_dead_code", addressed(Type::i64, [](Builder& b, Value i) {
                              b.write(b.variable(i), b.op(Op::mul, i, load(b, i)));
                              return i;
                            }));
  CHECK(print(kernel) == "kernel k\n  array a0: i64 written\n  %0: i64 = item\n  store a0 %0 %0\n");
}

TEST_CASE("merge_accesses joins aligned neighbours, and no others") {
  const auto vector_loads = [](int first_offset) {
    Builder b({.name = "k", .arrays = {{.type = Type::f32, .aliased = false, .aligned = true}}}, Stage::lowered);
    const Value thread = b.emit({Op::thread, Type::i32});
    const Value base = b.op(Op::mul, thread, b.like(thread, 4));
    for (int k = 0; k < 4; ++k) load(b, b.op(Op::add, base, b.like(base, first_offset + k)));
    b.kernel().schedule.merge_width = wide_bytes;
    return count(run("merge_accesses", b.finish()), Op::load_wide);
  };
  CHECK(vector_loads(8) == 1);
  CHECK(vector_loads(9) == 0);
}

TEST_CASE("apply_schedule follows the schedule that it is given") {
  Kernel kernel = addressed(Type::f32, [](Builder& b, Value) { return b.real(Type::f32, 1); });
  const PassContext context{.target = gpu, .layout = {.narrow = true, .axes = {LayoutKey::merged}}};
  kernel.schedule = {.kind = Kind::one_item};
  CHECK(count(run("apply_schedule", kernel, context), Op::store) == 1);
  kernel.schedule = {.kind = Kind::coarsened, .grid = {.threads = 64, .tiles = 64 * 3}};
  CHECK(count(run("apply_schedule", kernel, context), Op::store) == 3 + 1);  // and that of the edge's loop
}

TEST_CASE("assign_parameters spills what is past the target's limit") {
  Builder b({.name = "k", .arrays = {{.type = Type::i64, .written = true}}}, Stage::lowered);
  for (uint32_t k = 0; k < 3; ++k) {
    const Value argument = b.argument({.index = k});
    b.append({Op::store, Type::none, 0, {argument, argument}});
  }
  b.argument({.index = 9});
  const Kernel kernel = run("remove_dead_code", b.finish());
  CHECK(run("assign_parameters", kernel).parameters.size() == 1 + 3);
  const Kernel spilling = run("assign_parameters", kernel, {.target = {.max_parameters = 3}});
  CHECK(spilling.parameters.back().kind == Parameter::Kind::table);
  CHECK(spilling.spilled.size() == 2);
}

TEST_CASE("each kind of schedule is chosen for the launch that it is meant for") {
  const auto copy = [](const Target& target, const auto& make_output, const auto& make_input) {
    return test::last_kernel(target,
                             [&] {
                               const Floats y = make_output();
                               const Floats x = make_input();
                               ik::launch(y.shape(), [&](const ik::Index& i) { y[i] = x[i]; });
                             })
        .schedule.kind;
  };
  const auto rows = [](int64_t m, int64_t n) { return [=] { return ik::empty<float>({m, n}); }; };
  const auto columns = [](int64_t m, int64_t n) { return [=] { return ik::empty<float>({n, m}).transpose(); }; };
  const auto shifted = [] { return ik::empty<float>({70, 83}).slice(1, 1, 80); };
  const auto stepped = [](int64_t n) { return [=] { return ik::empty<float>(2 * n).slice(0, 0, 2 * n, 2); }; };
  CHECK(copy(gpu, rows(99, 99), rows(99, 99)) == Kind::vectorized);
  CHECK(copy(gpu, stepped(99), stepped(99)) == Kind::one_item);
  CHECK(copy(gpu, stepped(9999), stepped(9999)) == Kind::coarsened);
  CHECK(copy(gpu, shifted, shifted) == Kind::peeled);
  CHECK(copy(gpu, rows(96, 80), columns(96, 80)) == Kind::register_transpose);
  CHECK(copy(gpu, rows(97, 81), columns(97, 81)) == Kind::shared_transpose);
  CHECK(copy(gpu, rows(3, 2000), columns(3, 2000)) == Kind::cached_transpose);
  CHECK(copy({}, rows(99, 99), rows(99, 99)) == Kind::row_loops);
  CHECK(copy({}, rows(97, 81), columns(97, 81)) == Kind::tile_loops);

  const auto stencil = [&] {
    const Floats y = ik::empty<float>({99, 99});
    const Floats x = ik::empty<float>({102, 99});
    ik::launch(y.shape(),
               [&](const ik::Index& i) { y[i] = x(i[0] + 1, i[1]) + x(i[0] + 2, i[1]) + x(i[0] + 3, i[1]); });
  };
  CHECK(test::last_kernel(gpu, stencil).schedule.kind == Kind::register_tiled);

  const auto groups = [] { ik::launch_groups(2, 8, [](const ik::Group& g) { g.barrier(); }); };
  CHECK(test::last_kernel(gpu, groups).schedule.kind == Kind::thread_groups);
  CHECK(test::last_kernel({}, groups).schedule.kind == Kind::loop_fission);
  CHECK(test::last_kernel({.model = Target::Model::threads, .workarounds = {ik::ir::Workaround::barrier_loads}}, groups)
            .schedule.kind == Kind::loop_fission);
}

TEST_CASE("ISOKERN_DUMP gets the IR after each pass, with its time and the schedule") {
  const std::filesystem::path folder = std::filesystem::current_path() / "dumped passes";
  std::filesystem::remove_all(folder);
  const test::Setting setting("ISOKERN_DUMP", folder.string());
  const auto history = [&] {
    std::string text;
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.path().string().ends_with(".passes.ir")) text += ik::io::read_file(file.path());
    }
    std::filesystem::remove_all(folder);
    return text;
  };

  test::last_kernel(gpu, [] {
    const Floats a = ik::empty<float>(99);
    ik::launch(99, [&](const ik::Index& i) { a[i] = 1; });
  });
  const std::string text = history();
  CHECK(text.starts_with("== traced\n"));
  CHECK(test::has(text, "  schedule vectorized, tile (4), vector width 4\n"));
  size_t at = 0;
  for (const Pass& pass : all_passes()) {
    if (pass.applies != nullptr || pass.phase == Phase::vectorize) continue;
    INFO(pass.name);
    at = text.find("\n== " + std::string(pass.name) + ": ", at + 1);
    REQUIRE(at != std::string::npos);
    CHECK(test::has(text.substr(at, text.find('\n', at + 1) - at), " ms, "));
  }

  // A pass that throws leaves the history up to it.
  CHECK_THROWS_AS(
      test::last_kernel(
          gpu,
          [] { ik::launch_groups(1, 8, [](const ik::Group& g) { ik::if_(g.local() == 0, [&] { g.barrier(); }); }); }),
      ik::KernelError);
  CHECK(test::has(history(), "barrier"));
}

}  // namespace passes_tests
