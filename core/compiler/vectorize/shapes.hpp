// How the values and the control flow of a loop's body differ between the items of one vector.
#pragma once

#include <optional>
#include <vector>

#include "core/compiler/analysis/analyses.hpp"

namespace isokern::ir {

struct LaneShape {
  enum class Kind : uint8_t {
    uniform,  // one value for all lanes
    linear,   // the first lane's value plus a uniform step for each lane, with wrap-around
    varying,
  };

  Kind kind = Kind::uniform;
  std::optional<int64_t> step = 0;  // if it is a constant
  /// The lanes are probably consecutive, as those of a clamped or periodic index are away from its ends.
  bool may_be_consecutive = false;
  /// The lanes are probably equal, as the quotients of consecutive ones are.
  bool may_be_equal = false;

  [[nodiscard]] bool is_uniform() const { return kind == Kind::uniform; }
  [[nodiscard]] bool is_linear() const { return kind == Kind::linear; }
  bool operator==(const LaneShape&) const = default;
};

/// What is known of a whole kernel, and serves the analysis of each of its loops.
struct KernelFacts {
  explicit KernelFacts(const Kernel& source);

  const Kernel& kernel;
  std::vector<Value> match;
  std::vector<Interval> intervals;
  std::vector<int> zeros;  // how many low bits of each integer are 0
  std::vector<bool> is_used;
};

/// Whether the region runs lane by lane, in scalar code, if its lanes differ in anything.
inline bool is_serial(const Instr& opener) { return is_rare(opener) || is_retry_loop(opener); }

class LaneShapes {
 public:
  /// Analyses the body of `loop`, for vectors of `width` iterations. If `is_aligned`, each starts at a multiple of
  /// that.
  LaneShapes(const KernelFacts& facts, Value loop, int width, bool is_aligned);

  /// False if the lanes cannot run in lockstep.
  [[nodiscard]] bool is_valid() const { return is_valid_; }
  /// The shape of a value, or of what a variable holds. That of an access without a value says whether lanes differ in
  /// it.
  [[nodiscard]] LaneShape operator[](Value v) const { return v < loop_ ? LaneShape() : at(v).shape; }
  /// For a region, whether some lanes may skip a part of it that others run. For an exit, whether only some may take
  /// it.
  [[nodiscard]] bool is_divergent(Value v) const { return at(v).is_divergent; }
  /// Whether a divergent exit leads from the region to outside it.
  [[nodiscard]] bool is_left(Value opener) const { return at(opener).is_left; }
  /// Whether the instruction is the exit of a failed item, which may as well go on and keep the vector whole.
  [[nodiscard]] bool is_ignored(Value v) const { return ignores_failures_ && is_failure_exit(kernel_[v]); }
  /// Whether the array is declared in the loop, so that each lane has its own.
  [[nodiscard]] bool is_private(uint64_t array) const { return is_private_[array]; }

 private:
  struct Entry {
    LaneShape shape;
    int zeros = 0;  // of the first lane
    bool is_divergent = false;
    bool is_left = false;
  };

  struct Region {
    Value opener;
    Value divergent;  // the innermost divergent region that is open; else the loop
    bool may_spin;    // it is in a loop that no counter ends
    std::optional<Value> serial;
  };

  [[nodiscard]] const Entry& at(Value v) const { return entries_[v - loop_]; }
  Entry& at(Value v) { return entries_[v - loop_]; }
  [[nodiscard]] int zeros(Value v) const { return v < loop_ ? facts_.zeros[v] : at(v).zeros; }
  [[nodiscard]] bool is_aligned_run(Value v) const;

  void visit(Value v);
  void assign(Value variable, const LaneShape& value);
  void enter(Value opener);
  void leave(Value exit);
  void raise(bool& flag);
  [[nodiscard]] LaneShape shape_of(Value v) const;
  [[nodiscard]] LaneShape guess_shape(Value v) const;
  [[nodiscard]] std::optional<LaneShape> affine_shape(Value v) const;
  [[nodiscard]] std::optional<LaneShape> shape_of_run(Value v) const;

  const KernelFacts& facts_;
  const Kernel& kernel_;
  Value loop_;
  int log_width_;
  std::vector<Entry> entries_;
  std::vector<bool> is_private_;
  std::vector<Region> open_;
  bool ignores_failures_ = true;
  bool is_valid_ = true;
  bool has_changed_ = false;
};

}  // namespace isokern::ir
