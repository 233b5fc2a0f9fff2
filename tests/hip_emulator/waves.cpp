#include "tests/hip_emulator/waves.hpp"

#include <xmmintrin.h>

#include <algorithm>
#include <bit>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cmath>
#include <span>

namespace hip_emulator {
namespace {

using boost::context::fiber;

/// The lanes that must make a wave operation together, as those of a CUDA warp must.
constexpr size_t converging_lanes = 32;

/// What a lane gives to a wave operation.
struct Offer {
  uint32_t value = 0;
  std::array<double, 2> factors = {};  // for a matrix unit
};

/// A work-item. In a kernel that synchronises, it is a fiber that runs until it ends or has to wait for others.
struct Lane {
  enum class State : uint8_t { ready, at_barrier, at_wave_operation, done };

  State state = State::ready;
  uint64_t site = 0;  // where it waits
  Offer offer = {};
  fiber context = {};  // its own while it waits, and the scheduler's while it runs
};

/// The start of the hidden arguments, in version 5 of AMD's code objects.
struct HiddenArguments {
  Extents groups;
  std::array<uint16_t, 3> group_size;
  std::array<uint8_t, 238> rest = {};
};

/// The start of HSA's packet for a kernel dispatch.
struct Packet {
  uint32_t header;
  std::array<uint16_t, 4> group_size;
  Extents items;
};

class Dispatch {
 public:
  Dispatch(const Kernel& kernel, const Extents& grid, const Extents& group, const char* arguments)
      : hidden{grid, {uint16_t(group[0]), uint16_t(group[1]), uint16_t(group[2])}},
        packet{0,
               {hidden.group_size[0], hidden.group_size[1], hidden.group_size[2], 0},
               {grid[0] * group[0], grid[1] * group[1], grid[2] * group[2]}},
        compiled_wave_size(kernel.description.wave_size),
        wave_size(is_planted("wave-width") ? 32 + 64 - compiled_wave_size : compiled_wave_size),
        has_barriers(!is_planted("barrier")),
        sums_backward(is_planted("matrix-order")),
        kernel_(kernel),
        arguments_(arguments),
        lanes_(size_t{group[0]} * group[1] * group[2]) {}

  void run_group() {
    kernel_.poison_shared();
    if (!kernel_.description.synchronizes) {
      for (item = 0; item < lanes_.size(); ++item) kernel_.entry(arguments_);
      return;
    }
    thread_local const boost::context::pooled_fixedsize_stack stacks(size_t{512} << 10);
    for (Lane& lane : lanes_) {
      lane.state = Lane::State::ready;
      lane.context = fiber(std::allocator_arg, boost::context::pooled_fixedsize_stack(stacks), [&](fiber&& scheduler) {
        lane.context = std::move(scheduler);
        kernel_.entry(arguments_);
        lane.state = Lane::State::done;
        return std::move(lane.context);
      });
    }
    // The last wave goes first after every other barrier, so that a race shows whichever way it runs.
    const size_t waves = (lanes_.size() + wave_size - 1) / wave_size;
    bool is_backward = false;
    do {
      for (size_t k = 0; k < waves; ++k) run_wave((is_backward ? waves - 1 - k : k) * wave_size);
      is_backward = !is_backward;
    } while (pass_barrier());
  }

  /// Suspends the running lane.
  void wait(Lane::State state, uint64_t site, const Offer& offer = {}) {
    Lane& lane = lanes_[item];
    lane.state = state;
    lane.site = site;
    lane.offer = offer;
    lane.context = std::move(lane.context).resume();
  }

  HiddenArguments hidden;
  Packet packet;
  size_t compiled_wave_size;  // by which lanes are numbered
  size_t wave_size;           // the lanes that a wave operation spans
  bool has_barriers;
  bool sums_backward;  // on its matrix units
  Extents group_number = {};
  size_t item = 0;  // the running lane's number in its group
  // The lanes of the wave that take part in the latest wave operation, and their offers.
  uint64_t active = 0;
  std::array<Offer, 64> offers = {};

 private:
  void run_wave(size_t first) {
    const std::span wave = std::span(lanes_).subspan(first, std::min(wave_size, lanes_.size() - first));
    do {
      for (item = first; item < first + wave.size(); ++item) {
        Lane& lane = lanes_[item];
        if (lane.state != Lane::State::ready) continue;
        fiber suspended = std::move(lane.context).resume();
        lane.context = std::move(suspended);
      }
    } while (start_wave_operation(wave));
  }

  /// Releases the lanes that wait at one wave operation. Returns false if none does.
  bool start_wave_operation(std::span<Lane> wave) {
    const auto first = std::ranges::find(wave, Lane::State::at_wave_operation, &Lane::state);
    if (first == wave.end()) return false;
    const uint64_t site = first->site;
    active = 0;
    for (size_t k = 0; k < wave.size(); ++k) {
      if (wave[k].state != Lane::State::at_wave_operation || wave[k].site != site) continue;
      wave[k].state = Lane::State::ready;
      offers[k] = wave[k].offer;
      active |= uint64_t{1} << k;
    }
    for (size_t k = 0; k < wave.size(); ++k) {
      if ((active >> k & 1) != (active >> (k / converging_lanes * converging_lanes) & 1))
        stop("a wave operation has missing lanes: it has those of the mask {:#x}", active);
    }
    return true;
  }

  /// Releases the lanes that wait at a barrier. Returns false if none does. Ended lanes do not count.
  bool pass_barrier() {
    uint64_t site = 0;
    for (Lane& lane : lanes_) {
      if (lane.state != Lane::State::at_barrier) continue;
      if (site != 0 && lane.site != site) stop("the items of a group wait at different barriers");
      site = lane.site;
      lane.state = Lane::State::ready;
    }
    return site != 0;
  }

  const Kernel& kernel_;
  const char* arguments_;
  std::vector<Lane> lanes_;
};

thread_local Dispatch* current = nullptr;

unsigned item_along(size_t axis) {
  size_t item = current->item;
  for (size_t inner = 0; inner < axis; ++inner) item /= current->hidden.group_size[inner];
  return unsigned(item % current->hidden.group_size[axis]);
}

uint64_t lanes_below() { return (uint64_t{1} << current->item % current->compiled_wave_size) - 1; }

uint64_t ballot(uint64_t holds, uint64_t site) {
  Dispatch& dispatch = *current;
  dispatch.wait(Lane::State::at_wave_operation, site, {uint32_t(holds)});
  uint64_t votes = 0;
  for (size_t k = 0; k < dispatch.wave_size; ++k) votes |= uint64_t{dispatch.offers[k].value & 1} << k;
  return votes & dispatch.active;
}

void share_factors(double a, double b, uint64_t site) {
  current->wait(Lane::State::at_wave_operation, site, {0, {a, b}});
  if (current->active != ~uint64_t{0}) stop("a matrix unit needs all 64 lanes, and has {:#x}", current->active);
}

/// One of a lane's sums in a product of 16 by 4 and 4 by 16. Lane `n + 16 k` has given step k of row n and of column n.
template <class T>
T unit_sum(T sum, size_t index) {
  const size_t lane = current->item % 64;
  const size_t row = sizeof(T) == 4 ? lane / 16 * 4 + index : index * 4 + lane / 16;
  for (size_t step = 0; step < 4; ++step) {
    const Offer* const offers = &current->offers[16 * (current->sums_backward ? 3 - step : step)];
    sum = std::fma(T(offers[row].factors[0]), T(offers[lane % 16].factors[1]), sum);
  }
  return sum;
}

/// The hardware's approximations take a subnormal for 0.
float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

}  // namespace

void run(const Kernel& kernel, const Extents& grid, const Extents& group, const char* arguments) {
  // A GPU would flush only floats, but a processor has one mode for doubles too.
  constexpr unsigned ieee_mode = 0x1f80;
  constexpr unsigned flushing = 0x8040;
  _mm_setcsr(ieee_mode | (kernel.description.flushes_subnormals ? flushing : 0));
  Dispatch dispatch(kernel, grid, group, arguments);
  current = &dispatch;
  auto& [x, y, z] = dispatch.group_number;
  for (z = 0; z < grid[2]; ++z) {
    for (y = 0; y < grid[1]; ++y) {
      for (x = 0; x < grid[0]; ++x) dispatch.run_group();
    }
  }
  current = nullptr;
}

// What retargeted code calls in place of AMD's intrinsics. Most ignore their last argument, the site.
#pragma GCC visibility push(default)
extern "C" {

unsigned emulated_workitem_id_x() { return item_along(0); }
unsigned emulated_workitem_id_y() { return item_along(1); }
unsigned emulated_workitem_id_z() { return item_along(2); }
unsigned emulated_workgroup_id_x() { return current->group_number[0]; }
unsigned emulated_workgroup_id_y() { return current->group_number[1]; }
unsigned emulated_workgroup_id_z() { return current->group_number[2]; }
const void* emulated_dispatch_ptr() { return &current->packet; }
const void* emulated_implicitarg_ptr() { return &current->hidden; }

void emulated_s_barrier(uint64_t site) {
  if (current->has_barriers) current->wait(Lane::State::at_barrier, site);
}
void emulated_wave_barrier(uint64_t site) { current->wait(Lane::State::at_wave_operation, site); }

int emulated_mbcnt_lo(uint32_t mask, int base) { return base + std::popcount(mask & lanes_below()); }
int emulated_mbcnt_hi(uint32_t mask, int base) { return base + std::popcount(mask & lanes_below() >> 32); }
uint64_t emulated_ballot_i64(uint64_t holds, uint64_t site) { return ballot(holds, site); }
uint32_t emulated_ballot_i32(uint64_t holds, uint64_t site) { return uint32_t(ballot(holds, site)); }

uint32_t emulated_ds_bpermute(uint32_t byte, uint32_t value, uint64_t site) {
  Dispatch& dispatch = *current;
  dispatch.wait(Lane::State::at_wave_operation, site, {value});
  const size_t source = byte / 4 % dispatch.wave_size;
  if ((dispatch.active >> source & 1) == 0) stop("a wave operation has missing lanes: it reads lane {}", source);
  return dispatch.offers[source].value;
}

void emulated_mfma_operands_f32(float a, float b, uint64_t site) { share_factors(a, b, site); }
void emulated_mfma_operands_f64(double a, double b, uint64_t site) { share_factors(a, b, site); }
float emulated_mfma_sum_f32(float sum, uint64_t index) { return unit_sum(sum, index); }
double emulated_mfma_sum_f64(double sum, uint64_t index) { return unit_sum(sum, index); }

float emulated_rcp_f32(float x) { return flushed(1 / flushed(x)); }
float emulated_rsq_f32(float x) { return 1 / std::sqrt(flushed(x)); }
float emulated_sqrt_f32(float x) { return std::sqrt(flushed(x)); }
float emulated_log_f32(float x) { return std::log2(flushed(x)); }
float emulated_exp2_f32(float x) { return flushed(std::exp2(x)); }

void emulated_check_bus_atomic(uint64_t address) {
  if (address >> window_bits == window >> window_bits && (address & host_bit) != 0)
    stop("this GPU drops an atomic on the host's memory, unless it is an add, an exchange or a compare-and-swap");
}
}
#pragma GCC visibility pop

}  // namespace hip_emulator
