// Choosing the radices of a length, making the tables, and keeping each device's recent plans.
#include "kernels/fft/plan.hpp"

#include <isokern/queue.hpp>
#include <list>
#include <map>
#include <mutex>

#include "core/platform/float_mode.hpp"
#include "core/support/integers.hpp"
#include "kernels/fft/roots.hpp"
#include "kernels/fft/transform.hpp"

namespace isokern::detail::fourier {
namespace {

using PlanPtr = std::shared_ptr<const Plan>;

/// The prime factors, the greatest first; nothing if one has no butterfly.
std::optional<std::vector<int64_t>> small_primes_of(int64_t n) {
  std::vector<int64_t> primes;
  for (int prime = 2; prime <= max_prime_radix; ++prime) {
    for (; n % prime == 0; n /= prime) primes.insert(primes.begin(), prime);
  }
  return n == 1 ? std::optional(primes) : std::nullopt;
}

/// Splits `n` into the fewest factors of like size that are each prime or at most `limit`, the greatest first.
std::vector<int64_t> even_factors(int64_t n, int64_t limit) {
  const std::vector<int64_t> primes = small_primes_of(n).value();
  for (size_t count = 1;; ++count) {
    std::vector<int64_t> factors(count, 1);
    bool fit = true;
    for (const int64_t prime : primes) {
      int64_t& least = *std::ranges::min_element(factors);
      fit = fit && (least == 1 || least * prime <= limit);
      least *= prime;
    }
    std::ranges::sort(factors, std::greater());
    if (fit) return factors;
  }
}

/// A table of complex numbers in two planes, while it is filled on the host.
class HostTable {
 public:
  HostTable(int64_t reals, Type real, const Device& device, Location where)
      : view_(allocate(std::max<int64_t>(reals, 1), ir::bytes(real), device, where)), is_double_(real == Type::f64) {
    is_double_ ? doubles_.resize(size_t(view_->shape.size())) : floats_.resize(size_t(view_->shape.size()));
  }

  /// Sets the real part at `position`, and the imaginary one `plane` further on.
  void set(int64_t position, int64_t plane, const std::complex<double>& z) {
    for (const auto& [k, part] : {std::pair{position, z.real()}, {position + plane, z.imag()}}) {
      is_double_ ? void(doubles_[size_t(k)] = part) : void(floats_[size_t(k)] = float(part));
    }
  }

  [[nodiscard]] ViewPtr upload(Location where) const {
    copy_from_host(view_, is_double_ ? static_cast<const void*>(doubles_.data()) : floats_.data(),
                   size_t(view_->shape.size()), where);
    return view_;
  }

 private:
  ViewPtr view_;
  bool is_double_;
  std::vector<float> floats_;
  std::vector<double> doubles_;
};

Plan plan_of_stages(int64_t n, Type real, const Device& device, Location where) {
  Plan plan{Plan::Kind::stages, n, real};
  int64_t span = 1;
  int64_t reals = 0;
  // A long transform is first split into parts that a GPU can do in one pass over memory each.
  for (const int64_t part : even_factors(n, n <= 8192 ? n : 2048)) {
    for (const int64_t radix : even_factors(part, 16)) {
      plan.stages.push_back({static_cast<int>(radix), span, reals});
      if (span > 1) reals += 2 * (radix - 1) * span;
      span *= radix;
    }
  }
  HostTable table(reals, real, device, where);
  for (const Stage& stage : std::span(plan.stages).subspan(1)) {
    const Roots roots(stage.span * stage.radix);
    for (int j = 1; j < stage.radix; ++j) {
      for (int64_t k = 0; k < stage.span; ++k)
        table.set(stage.table + 2 * (j - 1) * stage.span + k, stage.span, roots(j * k));
    }
  }
  plan.table = table.upload(where);
  return plan;
}

Plan bluestein_plan(int64_t n, Type real, const Device& device, Location where) {
  HostTable table(2 * n, real, device, where);
  const Roots roots(2 * n);
  for (int64_t k = 0; k < n; ++k) table.set(k, n, roots(static_cast<int64_t>(Int128{k} * k % (2 * n))));
  auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  if (padded > 8192 && padded / 4 * 3 >= 2 * n - 1) padded = padded / 4 * 3;
  Plan plan{Plan::Kind::bluestein, n, real};
  plan.table = table.upload(where);
  plan.inner = Plan::find(padded, false, real, device, where);
  plan.filter = allocate(2 * padded, ir::bytes(real), device, where);

  const UseMath exact(Math::exact);
  Transform chirp{{1, padded, 1}, device, where};
  chirp.load = [&](const Int& /*outer*/, const Int& k, const Int& /*inner*/) {
    const Int distance = min(k, param(padded) - k);
    const Point point = table_entry(plan.table, real, min(distance, param(n - 1)), n, where).conjugated();
    return point_or_zero(distance < param(n), point);
  };
  chirp.store = [&](const Int& /*outer*/, const Int& k, const Int& /*inner*/, const Point& value) {
    const Term divisor = Term::argument(real, double(padded));
    element(plan.filter, real, {k}, where).write(value.re / divisor);
    element(plan.filter, real, {k + param(padded)}, where).write(value.im / divisor);
  };
  chirp.run(*plan.inner);
  return plan;
}

Plan real_plan(int64_t n, Type real, const Device& device, Location where) {
  const int64_t count = n / 2 + 1;
  HostTable table(2 * count, real, device, where);
  const Roots roots(n);
  for (int64_t k = 0; k < count; ++k) table.set(k, count, roots(k));
  return {Plan::Kind::real, n, real, {}, table.upload(where), {}, Plan::find(n / 2, false, real, device, where)};
}

/// The recent plans of all devices.
class PlanCache {
 public:
  static PlanCache& instance() {
    static auto& cache = *new PlanCache;  // the devices' drivers may be gone before a destructor would run
    return cache;
  }

  PlanPtr find(const Device& device, int64_t length, bool is_real, Type real) {
    const std::scoped_lock lock(mutex_);
    std::list<PlanPtr>& plans = plans_[&device.state()];
    const auto found = std::ranges::find_if(plans, [&](const PlanPtr& plan) {
      return plan->length == length && plan->real == real && (plan->kind == Plan::Kind::real) == is_real;
    });
    if (found == plans.end()) return nullptr;
    plans.splice(plans.begin(), plans, found);
    return plans.front();
  }

  /// The latest few stay whatever their size, since a transform of several axes uses them in turn.
  void add(const Device& device, const PlanPtr& plan) {
    constexpr size_t least = 6;
    constexpr size_t most = 256;
    const std::scoped_lock lock(mutex_);
    std::list<PlanPtr>& plans = plans_[&device.state()];
    plans.push_front(plan);
    int64_t room = device.info().memory_bytes / 64;
    size_t count = 0;
    plans.remove_if([&](const PlanPtr& each) {
      room -= static_cast<int64_t>(each->table->bytes() + (each->filter != nullptr ? each->filter->bytes() : 0));
      return ++count > most || (count > least && room < 0);
    });
  }

 private:
  std::mutex mutex_;
  std::map<const DeviceState*, std::list<PlanPtr>> plans_;
};

}  // namespace

PlanPtr Plan::find(int64_t length, bool is_real, Type real, const Device& device, Location where) {
  if (PlanPtr known = PlanCache::instance().find(device, length, is_real, real)) return known;
  const IeeeFloatMode mode;
  const auto make = is_real ? real_plan : small_primes_of(length) ? plan_of_stages : bluestein_plan;
  // A graph that is being recorded only uses the plan, and any queue may do so once it is known.
  const Unrecorded unrecorded;
  PlanPtr plan = std::make_shared<Plan>(make(length, real, device, where));
  Queue::current(device).synchronize(where);
  PlanCache::instance().add(device, plan);
  return plan;
}

void Plan::add_to(ArrayCall& call) const {
  call.add(table);
  if (filter != nullptr) call.add(filter);
  if (inner != nullptr) inner->add_to(call);
}

}  // namespace isokern::detail::fourier
