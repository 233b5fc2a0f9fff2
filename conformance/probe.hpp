// What a conformance case is given: a device to run on, and a place to leave its results.
#pragma once

#include <algorithm>
#include <functional>
#include <isokern/isokern.hpp>
#include <optional>
#include <string>
#include <vector>

#include "conformance/verdict.hpp"
#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

/// The numbers of one output array: its elements, or the parts of its complex elements.
struct Result {
  std::string label;
  detail::Type type;
  std::string bytes;
};

/// A number as text, with its bits, as in "1.5 (0x3fc00000)".
std::string show(detail::Type type, uint64_t bits);
/// Whether two numbers have the same bits, or are both NaN.
bool same(detail::Type type, uint64_t a, uint64_t b);

/// The failure that the first difference shows, if there is one.
std::optional<Verdict> compare(const Result& got, const Result& expected, const char* expected_by);

/// A value that no case computes, so that an element that was never written stands out.
template <Element T>
T poison() {
  if constexpr (detail::Boolean<T>) {
    return true;
  } else {
    std::array<uint8_t, sizeof(T)> bytes{};
    bytes.fill(detail::poison_byte);
    return std::bit_cast<T>(bytes);
  }
}

/// Launches a case's kernels, and collects its outputs and its first failed expectation. The device under test is the
/// default device while the case runs.
class Probe {
 public:
  Probe(Specialize specialize, std::function<void()> still_alive)
      : specialize_(specialize), still_alive_(std::move(still_alive)) {}

  /// Restarts the case's time limit.
  void still_alive() const {
    if (still_alive_) still_alive_();
  }

  [[nodiscard]] LaunchOptions options() const { return {.name = "conform", .specialize = specialize_}; }

  template <class Body>
  void launch(const Shape& shape, Body&& body, Location where = Location::here()) const {
    isokern::launch(shape, body, options(), where);
  }

  template <class Body>
  void launch_groups(const Shape& grid, const Shape& group, Body&& body, Location where = Location::here()) const {
    isokern::launch_groups(grid, group, body, options(), where);
  }

  /// Like `full`, but with no kernel, so that it cannot share a fault with the one under test.
  template <Element T>
  static Array<T> filled(const Shape& shape, T value = poison<T>()) {
    return array(std::vector<T>(static_cast<size_t>(shape.size()), value), shape);
  }

  /// A poisoned array that is recorded under `label` when the case ends.
  template <Element T>
  Array<T> output(const std::string& label, const Shape& shape) {
    Array<T> result = filled<T>(shape);
    record(label, result);
    return result;
  }

  /// Adds an existing array to the outputs, which are read when the case ends.
  template <Element T>
  void record(const std::string& label, const Array<T>& result) {
    outputs_.push_back([label, result] { return summarize(label, result.to_vector()); });
  }

  /// Fails the case unless the array holds `expected`. `by` names the source of those values, which is usually the
  /// host, without isokern.
  template <Element T>
  void expect(const std::string& label, const Array<T>& got, const std::vector<T>& expected,
              const char* by = "the host") {
    expect(summarize(label, got.to_vector()), summarize(label, expected), by);
  }
  void expect(const Result& got, const Result& expected, const char* by = "the host");

  void require(bool holds, const std::string& complaint, const char* symptom = symptom::wrong_values) {
    if (!fault_ && !holds) fault_ = {Verdict::Kind::failed, symptom, complaint};
  }

  /// Reads the outputs, which must equal those of `reference`.
  [[nodiscard]] std::vector<Result> read_outputs();
  [[nodiscard]] const std::optional<Verdict>& fault() const { return fault_; }
  /// The hash of all results that have been read, if any have. docs/conformance.md defines it.
  [[nodiscard]] std::optional<uint64_t> digest() const { return digest_; }

 private:
  template <class T>
  static Result summarize(const std::string& label, const std::vector<T>& values) {
    Result result{label + (detail::Complex<T> ? ", part by part" : ""), detail::type_of<detail::PartOf<T>>,
                  std::string(values.size() * sizeof(T), 0)};
    std::copy(values.begin(), values.end(), reinterpret_cast<T*>(result.bytes.data()));
    return result;
  }

  void add_to_digest(const Result& result);

  Specialize specialize_;
  std::function<void()> still_alive_;
  std::vector<std::function<Result()>> outputs_;
  std::optional<Verdict> fault_;
  std::optional<uint64_t> digest_;
};

}  // namespace isokern::conformance
