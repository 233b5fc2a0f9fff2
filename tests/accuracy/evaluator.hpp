// Runs one function on `cpu`, for its results, and on other devices, for whether they give the same bits.
#pragma once

#include <future>
#include <set>

#include "conformance/cases/functions.hpp"

namespace accuracy {

namespace ik = isokern;

template <class T>
class Evaluator {
 public:
  /// Gives both operands on the default device.
  using Inputs = std::function<std::array<ik::Array<T>, 2>()>;

  Evaluator(ik::conformance::Function<T> function, std::vector<ik::Device> others)
      : function_(std::move(function)), others_(std::move(others)) {}

  /// Calls `judge(results)` while the other devices work.
  template <class Judge>
  void run(const Inputs& inputs, Judge&& judge) {
    std::vector<std::future<std::vector<uint64_t>>> theirs;
    theirs.reserve(others_.size());
    for (const ik::Device& device : others_) {
      theirs.push_back(std::async(std::launch::async, [&] { return digest(evaluate(device, inputs)); }));
    }
    const ik::Array<T> results = evaluate(ik::device("cpu"), inputs);
    const std::vector<uint64_t> ours = others_.empty() ? std::vector<uint64_t>() : digest(results);
    judge(results.data());
    for (size_t k = 0; k < others_.size(); ++k) {
      if (theirs[k].get() != ours) differing_.insert(others_[k].id());
    }
  }

  [[nodiscard]] const std::set<std::string>& differing() const { return differing_; }

 private:
  [[nodiscard]] ik::Array<T> evaluate(const ik::Device& device, const Inputs& inputs) const {
    const ik::UseDevice use(device);
    const std::array<ik::Array<T>, 2> operands = inputs();
    ik::Array<T> out = ik::empty_like(operands[0]);
    ik::launch(out.shape(), [&](const ik::Index& i) { out[i] = function_.apply(operands[0][i], operands[1][i]); });
    return out;
  }

  /// A hash of each run of 256 results, in which all NaNs are alike.
  static std::vector<uint64_t> digest(const ik::Array<T>& results) {
    using Part = ik::detail::PartOf<T>;
    using Bits = std::conditional_t<sizeof(Part) == 4, uint32_t, uint64_t>;
    const auto hashes = ik::empty<uint64_t>((results.size() + 255) / 256, results.device());
    ik::launch(hashes.shape(), [&](const ik::Index& i) {
      ik::Val<uint64_t> hash;
      const auto add = [&](const ik::Val<Part>& x) {
        hash = rotl(hash ^ select(isnan(x), ~Bits{}, ik::bit_cast<Bits>(x)), 23) * ik::constant(0x9e3779b97f4a7c15);
      };
      for (const ik::Int k : ik::range(i * 256, min(i * 256 + 256, ik::param(results.size())))) {
        add(real(results[k]));
        if constexpr (ik::detail::Complex<T>) add(imag(results[k]));
      }
      hashes[i] = hash;
    });
    return hashes.to_vector();
  }

  ik::conformance::Function<T> function_;
  std::vector<ik::Device> others_;
  std::set<std::string> differing_;
};

}  // namespace accuracy
