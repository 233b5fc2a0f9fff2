// Checks operations on very many inputs. Each item folds its results into checksums, so little is copied. `reference`
// would take minutes, so the checksums are compared with those of `cpu`; `reference` checks a sample, and decides where
// the two differ.
#pragma once

#include <fmt/format.h>

#include "conformance/cases/cases.hpp"
#include "conformance/patterns.hpp"

namespace isokern::conformance {

inline constexpr int64_t inputs_of_an_item = 63;  // odd, so that an error in every result cannot cancel
inline constexpr int64_t sampled_items = 8;

/// Collects the bits of a kernel's results, with one pattern for all NaNs.
class ResultBits {
 public:
  template <class T>
  void operator()(const std::string& label, const Val<T>& value) const {
    labels.push_back(label);
    if constexpr (detail::Floating<T>) {
      using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
      bits.push_back(select(isnan(value), constant(~uint64_t{0}), cast<uint64_t>(bit_cast<Bits>(value))));
    } else {
      bits.push_back(cast<uint64_t>(value));
    }
  }

  mutable std::vector<std::string> labels;
  mutable std::vector<Val<uint64_t>> bits;
};

template <class T>
class Bulk {
 public:
  using Operations = std::function<void(const ResultBits&, const Val<T>&, const Val<T>&, const Val<T>&)>;

  Bulk(Probe& probe, int64_t count, Operations operations)
      : probe_(probe),
        operations_(std::move(operations)),
        labels_(find_labels()),
        inputs_(empty<T>({3, inputs_of_an_item, count / inputs_of_an_item + 1}, device("cpu"))) {
    draw_operands(detail::type_of<T>, std::as_writable_bytes(std::span(inputs_.data(), size_t(inputs_.size()))), 1);
  }

  void check() {
    const Array<uint64_t> got = checksums(inputs_, device());
    const Array<uint64_t> of_cpu = checksums(inputs_, device("cpu"), Specialize::never);
    const std::vector<uint64_t> own = got.to_vector();
    const std::vector<uint64_t> other = of_cpu.to_vector();
    if (const auto wrong = std::ranges::mismatch(own, other).in1; wrong != own.end())
      arbitrate((wrong - own.begin()) % got.shape()[1]);
    probe_.expect("the checksums", got, other, "cpu");
    probe_.expect("the first checksums", got.slice(1, 0, sampled_items),
                  checksums(inputs_.slice(2, 0, sampled_items), device("reference")).to_vector(), "reference");
  }

 private:
  /// For each operation and item, a checksum of its results on `inputs(:, :, item)`. That of one result is its bits.
  Array<uint64_t> checksums(const Array<T>& inputs, const Device& on, Specialize specialize = Specialize::always) {
    const Array<T> x = inputs.to(on);
    const Array<uint64_t> sums = empty<uint64_t>({std::ssize(labels_), x.shape()[2]}, on);
    const auto body = [&](const Index& i) {
      std::vector<Val<uint64_t>> folded(labels_.size());
      for (const Int k : range(param(x.shape()[1]))) {
        const ResultBits out;
        operations_(out, x(0, k, i), x(1, k, i), x(2, k, i));
        for (size_t j = 0; j < folded.size(); ++j) folded[j] = folded[j] * constant(uint64_t{33}) + out.bits[j];
      }
      for (size_t j = 0; j < folded.size(); ++j) sums(constant(static_cast<int64_t>(j)), i) = folded[j];
    };
    launch(x.shape()[2], body, {.name = "conform", .specialize = specialize});
    probe_.still_alive();
    return sums;
  }

  /// Traces the operations once, for their labels.
  [[nodiscard]] std::vector<std::string> find_labels() const {
    std::vector<std::string> labels;
    const UseDevice use(device("reference"));
    launch(1, [&](const Index&) {
      const ResultBits out;
      operations_(out, Val<T>(), Val<T>(), Val<T>());
      labels = out.labels;
    });
    return labels;
  }

  /// Gives each input of one item an item of its own, and names the first result that differs from `reference`'s.
  void arbitrate(int64_t item) {
    const Array<T> few = inputs_.at(2, item).copy().reshape({3, 1, inputs_of_an_item});
    const std::vector<uint64_t> got = checksums(few, device()).to_vector();
    const std::vector<uint64_t> expected = checksums(few, device("reference")).to_vector();
    const auto wrong = static_cast<size_t>(std::ranges::mismatch(got, expected).in1 - got.begin());
    if (wrong == got.size()) return;
    const auto operand = [&](int64_t which) {
      uint64_t bits = 0;
      std::memcpy(&bits, few.data() + which * inputs_of_an_item + wrong % inputs_of_an_item, sizeof(T));
      return show(detail::type_of<T>, bits);
    };
    probe_.require(false, fmt::format("{} has the bits {:#x}, but reference gives {:#x}, for a = {}, b = {}, c = {}",
                                      labels_[wrong / inputs_of_an_item], got[wrong], expected[wrong], operand(0),
                                      operand(1), operand(2)));
  }

  Probe& probe_;
  Operations operations_;
  std::vector<std::string> labels_;
  Array<T> inputs_;
};

/// A case that gives `count` triples of operands to the operations.
template <class T>
Case bulk_case(const std::string& name, int64_t count, typename Bulk<T>::Operations apply) {
  Needs needs = needs_for<T>;
  needs.compiler = needs.cpu = true;
  return {name, [=](Probe& probe) { Bulk<T>(probe, count, apply).check(); }, needs};
}

}  // namespace isokern::conformance
