// Groups a plan's stages into passes that fit the device. How they are grouped changes no bit.
#include "kernels/fft/transform.hpp"

namespace isokern::detail::fourier {
namespace {

/// An array between two passes.
class Buffer {
 public:
  Buffer(const Transform& transform, Type real)
      : type_(real == Type::f64 ? Type::c128 : Type::c64),
        view_(allocate(transform.lines, ir::bytes(type_), transform.device, transform.where)),
        where_(transform.where) {}

  Point operator()(const Int& outer, const Int& k, const Int& inner) const {
    return Point::of(element(view_, type_, {outer, k, inner}, where_).read());
  }
  void operator()(const Int& outer, const Int& k, const Int& inner, const Point& value) const {
    element(view_, type_, {outer, k, inner}, where_).write(value.joined());
  }

 private:
  Type type_;
  ViewPtr view_;
  Location where_;
};

/// Cuts the stages into runs whose radices multiply to at most `limit`, unless a run is one stage.
std::vector<std::vector<Stage>> cut_stages(const std::vector<Stage>& stages, int64_t limit) {
  std::vector<std::vector<Stage>> runs;
  for (const Stage& stage : stages) {
    if (runs.empty() || stage.span / runs.back()[0].span * stage.radix > limit) runs.emplace_back();
    runs.back().push_back(stage);
  }
  return runs;
}

/// The stages of the fewest passes that fit the device, as evenly long as they can be.
std::vector<std::vector<Stage>> group_stages(const Transform& transform, const Plan& plan) {
  const auto most = [&](bool is_along) {
    return is_cpu_backend(transform.device) ? max_size_on_vectors(plan.real, is_along)
                                            : max_size_on_threads(transform, plan.real, is_along);
  };
  if (plan.length <= most(transform.lines[2] == 1)) return {plan.stages};
  std::vector<std::vector<Stage>> runs = cut_stages(plan.stages, most(false));
  for (int64_t limit = most(false) / 2; limit > 16 && cut_stages(plan.stages, limit).size() == runs.size(); limit /= 2)
    runs = cut_stages(plan.stages, limit);
  return runs;
}

Pass pass_of(const Transform& transform, const Plan& plan, const std::vector<Stage>& stages) {
  const int64_t span = stages[0].span;
  return {transform, plan, stages, static_cast<int>(stages.back().span * stages.back().radix / span), span};
}

void add_pass(LaunchList& launches, const Pass& pass) {
  is_cpu_backend(pass.transform.device) ? add_on_vectors(launches, pass) : add_on_threads(launches, pass);
}

void add_stages(LaunchList& launches, const Transform& transform, const Plan& plan) {
  const std::vector<std::vector<Stage>> runs = group_stages(transform, plan);
  Transform step = transform;
  for (size_t k = 0; k + 1 < runs.size(); ++k) {
    const Buffer next(transform, plan.real);
    step.store = next;
    add_pass(launches, pass_of(step, plan, runs[k]));
    step.load = next;
  }
  step.store = transform.store;
  add_pass(launches, pass_of(step, plan, runs.back()));
}

/// Bluestein's algorithm: the points times a chirp are convolved with its conjugate, and multiplied by it again.
void add_convolution(LaunchList& launches, const Transform& transform, const Plan& plan) {
  const Plan& inner = *plan.inner;
  const auto chirp = [&](const Int& k) { return table_entry(plan.table, plan.real, k, plan.length, transform.where); };
  const auto filtered = [&](const Int& k, const Point& value) {
    return (value * table_entry(plan.filter, plan.real, k, inner.length, transform.where)).swapped();
  };
  Transform padded = transform;
  padded.lines = {transform.lines[0], inner.length, transform.lines[2]};
  padded.load = [&](const Int& outer, const Int& k, const Int& column) {
    const Int inside = min(k, constant(plan.length - 1));
    return point_or_zero(k < constant(plan.length), transform.load(outer, inside, column) * chirp(inside));
  };
  padded.store = [&](const Int& outer, const Int& k, const Int& column, const Point& value) {
    if_(k < constant(plan.length), [&] { transform.store(outer, k, column, value.swapped() * chirp(k)); });
  };
  if (group_stages(padded, inner).size() == 1) {
    Pass both = pass_of(padded, inner, inner.stages);
    both.stages.insert(both.stages.end(), inner.stages.begin(), inner.stages.end());
    both.between = filtered;
    both.restart = inner.stages.size();
    return add_pass(launches, both);
  }
  const Buffer spectrum(padded, plan.real);
  Transform forward = padded;
  forward.store = [&](const Int& outer, const Int& k, const Int& column, const Point& value) {
    spectrum(outer, k, column, filtered(k, value));
  };
  add_stages(launches, forward, inner);
  padded.load = spectrum;
  add_stages(launches, padded, inner);
}

void add_transform(LaunchList& launches, const Transform& transform, const Plan& plan) {
  const bool is_direct = plan.kind == Plan::Kind::stages;
  if (!transform.unpack || (is_direct && group_stages(transform, plan).size() == 1))
    return is_direct ? add_stages(launches, transform, plan) : add_convolution(launches, transform, plan);
  const Buffer spectrum(transform, plan.real);
  Transform packed = transform;
  packed.store = spectrum;
  packed.unpack = nullptr;
  add_transform(launches, packed, plan);
  const auto body = [&](const Index& i) {
    const auto at = [&](const Int& k) { return spectrum(i[0], select(k < param(plan.length), k, constant(0)), i[2]); };
    const Point own = at(i[1]);
    transform.store(i[0], i[1], i[2], transform.unpack(i[1], own, at(param(plan.length) - i[1])));
  };
  launches.launch({transform.lines[0], plan.length + 1, transform.lines[2]}, body, {.name = "fft_unpack"},
                  transform.where);
}

}  // namespace

void Transform::run(const Plan& plan) const {
  LaunchList::run(device, std::nullopt, [&](LaunchList& launches) { add_transform(launches, *this, plan); });
}

Pass::Column Pass::column_at(const Int& outer, const Int& block, const Int& inner) const {
  // In the last pass, the span is the number of blocks.
  if (span == blocks()) return {outer, block, inner, block, block};
  const Int phase = block % constant(span);
  return {outer, block, inner, phase, (block - phase) * constant(size) + phase};
}

Point Pass::load(const Column& column, const Int& point) const {
  return transform.load(column.outer, column.block + point * constant(blocks()), column.inner);
}

void Pass::store(const Column& column, const Int& point, const Point& value) const {
  transform.store(column.outer, column.start + point * constant(span), column.inner, value);
}

std::vector<Point> Pass::apply(size_t s, const Column& column, const Int& number, const Int& phase,
                               std::vector<Point> inputs) const {
  const Stage& stage = stages[s];
  const Int k = column.phase + phase * constant(span);
  for (int j = 0; j < stage.radix; ++j) {
    Point& point = inputs[size_t(j)];
    if (between && s == restart) point = between(number + constant(j * size / stage.radix), point);
    if (j == 0 || stage.span == 1) continue;
    const Int position = k + constant(stage.table + 2 * (j - 1) * stage.span);
    point = point * table_entry(plan.table, plan.real, position, stage.span, transform.where);
  }
  return butterfly(inputs);
}

}  // namespace isokern::detail::fourier
