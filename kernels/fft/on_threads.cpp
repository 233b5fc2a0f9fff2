// A pass of a transform on a GPU. A group takes some columns, and each thread about 16 of their points. Between two
// stages the threads exchange those through shared memory, so each stage may share them out anew: along the columns or
// across them, whichever makes neighbouring threads touch neighbouring memory.
#include "kernels/algorithms/members.hpp"
#include "kernels/fft/transform.hpp"

namespace isokern::detail::fourier {
namespace {

constexpr int banks = 32;

int64_t shared_bytes(const Device& device) {
  return std::min<int64_t>(tiling_limits(device).max_shared_bytes, 48 << 10);
}

/// The points that a group holds, with room for padding. The real and the imaginary parts may take turns.
int64_t capacity(const Device& device, Type real) {
  return std::min<int64_t>(shared_bytes(device) * 5 / 6 / ir::bytes(real), 8192);
}

/// The points of each thread, if a line passes through shared memory half at a time.
constexpr int points_in_halves = 32;

class ThreadPass {
 public:
  explicit ThreadPass(Pass pass) : pass_(std::move(pass)) {
    const Transform& transform = pass_.transform;
    const int bytes = ir::bytes(pass_.plan.real);
    count_ = transform.lines[0] * pass_.blocks() * transform.lines[2];
    loads_along_ = transform.loads_along && pass_.blocks() == 1;
    stores_along_ = transform.lines[2] == 1 && pass_.span == 1;

    const int64_t most = capacity(transform.device, pass_.plan.real);
    const int64_t least = loads_along_ && stores_along_ ? 1 : 64 / bytes;
    const int64_t wanted = std::max(least, std::min<int64_t>(8192 / bytes, most / 2) / pass_.size);
    const int64_t filling = std::max(least, count_ / tiling_limits(transform.device).compute_units / 2);
    columns_ = static_cast<int>(std::bit_floor(static_cast<uint64_t>(
        std::clamp<int64_t>(std::min({wanted, filling, 2 * count_ - 1}), 1, std::max<int64_t>(most / pass_.size, 1)))));
    const int radix = std::ranges::max(pass_.stages, {}, &Stage::radix).radix;
    const int64_t threads = divide_up(int64_t{columns_} * pass_.size, radix * std::max(8 / radix, 1));
    threads_ = std::min(static_cast<int>(divide_up(threads, banks)) * banks, items_for(transform.device, 512));
    if (pass_.size > most) halves_ = 2, threads_ = pass_.size / points_in_halves;
    padding_ = pass_.stages[0].radix;

    // A butterfly's threads touch too few neighbouring bytes in a short column. A stage of radix 1 then moves them.
    const auto is_narrow = [&](const Stage& stage) {
      return pass_.size / stage.radix * 2 * bytes < 32 && pass_.size > 2;
    };
    if (stores_along_ && !transform.unpack && is_narrow(pass_.stages.back())) pass_.stages.push_back({1, 1, 0});
    if (loads_along_ && is_narrow(pass_.stages[0])) {
      pass_.stages.insert(pass_.stages.begin(), {1, 1, 0});
      ++pass_.restart;
    }
  }

  void add_to(LaunchList& launches) const {
    launches.launch_groups(
        divide_up(count_, columns_), threads_, [&](const Group& g) { run(g); }, {.name = "fft"}, pass_.transform.where);
  }

 private:
  /// One of a thread's butterflies in a stage, or one of its results to unpack.
  struct Task {
    Int column;  // in the group
    Int number;  // in the column
    std::optional<Val<bool>> exists;
  };
  /// The point `point + offset` of the task's column.
  struct Place {
    const Task* task;
    Int point;
    int offset;
    int half = 0;  // of the column, in which that point lies, if the halves take turns
  };

  [[nodiscard]] bool is_along(size_t s) const {
    return s + (pass_.transform.unpack ? 0 : 1) >= pass_.stages.size() && s > 0 ? stores_along_ : loads_along_;
  }

  /// Shares out `each` tasks of every column. One past the end repeats the last.
  [[nodiscard]] std::vector<Task> tasks(const Group& g, int each, bool along) const {
    const int total = columns_ * each;
    return several(static_cast<int>(divide_up(total, threads_)), [&](int round) {
      const int first = round * threads_;
      const int fastest = along ? each : columns_;
      std::optional<Val<bool>> exists;
      if (first + threads_ > total) exists = g.local() < constant(total - first);
      const Int own = exists ? min(Int(g.local()), constant(total - first - 1)) : Int(g.local());
      // If a round starts a new row, what follows from the fast coordinate is the same in all rounds.
      const int rest = first % fastest;
      const Int fast = (own + constant(rest)) % constant(fastest);
      const Int slow = (own + constant(rest)) / constant(fastest) + constant(first / fastest);
      return along ? Task{slow, fast, exists} : Task{fast, slow, exists};
    });
  }

  [[nodiscard]] Int number_of(const Group& g, const Task& task) const {
    return g.index() * constant(columns_) + task.column;
  }

  [[nodiscard]] Pass::Column column_of(const Group& g, const Task& task) const {
    const int64_t inner = pass_.transform.lines[2];
    const Int number = min(number_of(g, task), param(count_ - 1));
    const Int row = inner > 1 ? number / param(inner) : number;
    return pass_.column_at(row / constant(pass_.blocks()), row % constant(pass_.blocks()),
                           inner > 1 ? number - row * param(inner) : Int(constant(0)));
  }

  /// Where the points lie in shared memory, so that few threads of a warp meet in one bank.
  struct Layout {
    int every;  // one word is skipped after so many points; 0 for never
    int point_stride;
    int column_stride;
    int words;
  };

  [[nodiscard]] Layout layout(bool writes_along, bool reads_along, int readers) const {
    const int size = pass_.size / halves_;
    if (!writes_along && !reads_along) {
      const int every = padding_ % 8 == 0 && columns_ < banks ? padding_ : 0;
      return {every, columns_, 1, (size + (every > 0 ? size / every : 0)) * columns_};
    }
    const int row = banks * 4 / ir::bytes(pass_.plan.real);
    const int every = padding_ % 4 == 0 && size > row ? row : 0;
    const int padded = size + (every > 0 ? size / every : 0);
    const int residue = writes_along && reads_along ? std::min(readers, row) : std::max(row / columns_, 1);
    const int pitch = columns_ == 1 ? padded : size < 64 ? padded | 1 : padded + (residue + row - padded % row) % row;
    return {every, 1, pitch, pitch * columns_};
  }

  [[nodiscard]] Int address(const Layout& layout, Place place) const {
    if (const int start = place.half * pass_.size / 2; place.offset >= start) {
      place.offset -= start;
    } else {
      place.point = place.point - constant(start);
    }
    const auto padded = [&](const Int& point) {
      return layout.every > 0 ? point + point / constant(layout.every) : point;
    };
    // With powers of two, the point and the offset have no bit in common, so the offset stays a constant.
    const Int point = std::has_single_bit(unsigned(pass_.size)) ? padded(place.point) + padded(constant(place.offset))
                                                                : padded(place.point + constant(place.offset));
    return point * constant(layout.point_stride) + place.task->column * constant(layout.column_stride);
  }

  /// Writes `values` at `from`, and returns what the group has then put at `to`.
  [[nodiscard]] std::vector<Point> exchange(const Group& g, const MemberArrays& shared, bool has_readers,
                                            const Layout& layout, const std::vector<Point>& values,
                                            const std::vector<Place>& from, const std::vector<Place>& to) const {
    const size_t planes = shared.at({constant(0)}).size();
    std::array<std::vector<std::optional<Term>>, 2> parts;
    for (auto& part : parts) part.resize(to.size());
    for (int half = 0; half < halves_; ++half) {
      for (size_t first = 0; first < 2; first += planes) {
        if (has_readers || first > 0 || half > 0) g.barrier();
        for (size_t k = 0; k < values.size();) {
          const Task* const task = from[k].task;
          const size_t start = k;
          while (k < values.size() && from[k].task == task) ++k;
          const auto write = [&] {
            for (size_t j = start; j < k; ++j) {
              const std::array both{values[j].re, values[j].im};
              if (from[j].half == half)
                shared.store({address(layout, from[j])}, std::span(both).subspan(first, planes));
            }
          };
          task->exists ? if_(*task->exists, write) : write();
        }
        g.barrier();
        for (size_t k = 0; k < to.size(); ++k) {
          if (to[k].half != half) continue;
          const Members read = shared.load({address(layout, to[k])});
          for (size_t plane = 0; plane < planes; ++plane) parts[first + plane][k].emplace(read[plane]);
        }
      }
    }
    return several(int(to.size()), [&](int k) { return Point{*parts[0][size_t(k)], *parts[1][size_t(k)]}; });
  }

  /// The number of tasks in each column of stage `s`, or after the last stage of the unpacking.
  [[nodiscard]] int tasks_in(size_t s) const {
    return s < pass_.stages.size() ? pass_.size / pass_.stages[s].radix : pass_.size + 1;
  }
  [[nodiscard]] Layout layout_before(size_t s) const { return layout(is_along(s - 1), is_along(s), tasks_in(s)); }

  [[nodiscard]] std::optional<MemberArrays> declare_shared(size_t steps) const {
    int words = 0;
    for (size_t s = 1; s < steps; ++s) words = std::max(words, layout_before(s).words);
    if (words == 0) return std::nullopt;
    const Type real = pass_.plan.real;
    const bool has_two = 2 * words * ir::bytes(real) <= shared_bytes(pass_.transform.device) * 3 / 4;
    return MemberArrays::declared(Op::shared, std::vector(has_two ? 2 : 1, real), words, pass_.transform.where)
        .unchecked();
  }

  template <class Body>
  void if_stored(const Group& g, const Task& task, const Body& body) const {
    const Val<bool> has_column = number_of(g, task) < param(count_);
    if_(task.exists ? has_column & *task.exists : has_column, [&] { body(column_of(g, task)); });
  }

  void run(const Group& g) const {
    const Unpack& unpack = pass_.transform.unpack;
    const size_t stages = pass_.stages.size();
    const size_t steps = stages + (unpack ? 1 : 0);
    const std::optional<MemberArrays> shared = declare_shared(steps);
    const auto all_tasks =
        several(int(steps), [&](int s) { return tasks(g, tasks_in(size_t(s)), is_along(size_t(s))); });
    std::vector<Point> values;
    std::vector<Place> outputs;
    for (size_t s = 0; s < stages; ++s) {
      const int radix = pass_.stages[s].radix;
      const int span = pass_.span_of(pass_.stages[s]);
      std::vector<Place> inputs;
      for (const Task& task : all_tasks[s]) {
        for (int j = 0; j < radix; ++j) inputs.push_back({&task, task.number, j * tasks_in(s), j * halves_ / radix});
      }
      const auto load = [&](int k) {
        const Place& place = inputs[size_t(k)];
        return pass_.load(column_of(g, *place.task), place.point + constant(place.offset));
      };
      const std::vector<Point> points = s == 0 ? several(int(inputs.size()), load)
                                               : exchange(g, *shared, s > 1, layout_before(s), values, outputs, inputs);
      values.clear();
      outputs.clear();
      auto next = points.begin();
      for (const Task& task : all_tasks[s]) {
        const Int phase = task.number % constant(span);
        const Int first = (task.number - phase) * constant(radix) + phase;
        std::ranges::copy(pass_.apply(s, column_of(g, task), task.number, phase, {next, next + radix}),
                          std::back_inserter(values));
        // Only the butterflies of a last stage reach into both halves.
        const auto own_half = static_cast<int>((&task - all_tasks[s].data()) * halves_ / std::ssize(all_tasks[s]));
        for (int j = 0; j < radix; ++j)
          outputs.push_back({&task, first, j * span, span * radix == pass_.size ? j * halves_ / radix : own_half});
        next += radix;
      }
    }
    if (unpack) return unpack_results(g, *shared, all_tasks.back(), values, outputs);
    const auto radix = static_cast<size_t>(pass_.stages.back().radix);
    for (size_t first = 0; first < values.size(); first += radix) {
      if_stored(g, *outputs[first].task, [&](const Pass::Column& column) {
        for (size_t k = first; k < first + radix; ++k)
          pass_.store(column, outputs[k].point + constant(outputs[k].offset), values[k]);
      });
    }
  }

  void unpack_results(const Group& g, const MemberArrays& shared, const std::vector<Task>& results,
                      const std::vector<Point>& values, const std::vector<Place>& outputs) const {
    std::vector<Place> pairs;
    for (const Task& task : results) {
      pairs.push_back({&task, task.number % constant(pass_.size), 0});
      pairs.push_back({&task, max(constant(pass_.size) - task.number, constant(0)) % constant(pass_.size), 0});
    }
    const size_t stages = pass_.stages.size();
    const std::vector<Point> points = exchange(g, shared, stages > 1, layout_before(stages), values, outputs, pairs);
    for (size_t k = 0; k < results.size(); ++k) {
      if_stored(g, results[k], [&](const Pass::Column& column) {
        pass_.store(column, results[k].number,
                    pass_.transform.unpack(results[k].number, points[2 * k], points[2 * k + 1]));
      });
    }
  }

  Pass pass_;
  int64_t count_;  // of all columns
  bool loads_along_;
  bool stores_along_;
  int columns_;  // of a group
  int threads_;
  int halves_ = 1;  // 2 if the halves of a column take turns in shared memory
  int padding_;     // the distance between the writes of neighbouring threads after the first stage
};

}  // namespace

// Threads that take neighbouring columns should fill a sector of 32 bytes, or two if the rows do not start at one.
int64_t max_size_on_threads(const Transform& transform, Type real, bool is_along) {
  const int64_t twice =
      2 * static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(capacity(transform.device, real))));
  if (is_along && transform.lines[1] == twice && !transform.unpack && is_gpu(transform.device) &&
      items_for(transform.device, 512) * points_in_halves >= twice)
    return twice;
  const int columns = 16 / ir::bytes(real);
  const bool is_aligned = transform.lines[2] < columns || transform.lines[2] % columns == 0;
  return capacity(transform.device, real) / (is_along ? 1 : is_aligned ? columns : 2 * columns);
}

void add_on_threads(LaunchList& launches, Pass pass) { ThreadPass(std::move(pass)).add_to(launches); }

}  // namespace isokern::detail::fourier
