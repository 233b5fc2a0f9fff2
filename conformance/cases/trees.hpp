// The orders in which reductions, scans and products combine values, on the host.
#pragma once

#include <cmath>

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {

/// Combines adjacent pairs, level by level, until one value is left. An odd value at the end of a level moves up as it
/// is.
template <class T, class Combine>
T tree(std::vector<T> values, Combine combine) {
  while (values.size() > 1) {
    values = tabulate((std::ssize(values) + 1) / 2, [&](int64_t pair) -> T {
      const auto k = static_cast<size_t>(2 * pair);
      return k + 1 < values.size() ? combine(values[k], values[k + 1]) : values[k];
    });
  }
  return values[0];
}

/// Returns the values that a reduction takes together first: in each block of 16 steps, those that lie a step apart.
template <class T>
std::vector<std::vector<T>> folds_of(const std::vector<T>& values, size_t step = 16) {
  std::vector<std::vector<T>> folds;
  for (size_t k = 0; k < values.size(); ++k) {
    if (k % (16 * step) < step) folds.emplace_back();
    folds[k / (16 * step) * step + k % step].push_back(values[k]);
  }
  return folds;
}

/// Combines in the order of a reduction with one of the library's combiners.
template <class T, class Combine>
T folded_tree(const std::vector<T>& values, Combine combine, size_t step = 16) {
  const std::vector<std::vector<T>> folds = folds_of(values, step);
  return tree(tabulate(std::ssize(folds), [&](int64_t k) { return tree(folds[static_cast<size_t>(k)], combine); }),
              combine);
}

inline float summed(const std::vector<float>& values) { return folded_tree(values, std::plus()); }

/// Scans from the inside out. Each larger block of 16 blocks puts the left fold of its earlier blocks' totals in front
/// of each result of a block. A block's total is its last result, and the smallest blocks are single values.
template <class T, class Combine>
std::vector<T> scanned(std::vector<T> results, Combine combine) {
  for (size_t block = 1; block < results.size(); block *= 16) {
    for (size_t k = 0; k < results.size(); ++k) {
      // The result just before the block is that fold.
      if (k / block % 16 != 0) results[k] = combine(results[k / block * block - 1], results[k]);
    }
  }
  return results;
}

/// A sum of products. `chain_of(k)` numbers the chain of term k, and `factors(k)` gives its two factors.
template <class T, class ChainOf, class Factors>
T chained(int64_t terms, const ChainOf& chain_of, const Factors& factors) {
  std::vector<T> chains(1);
  for (int64_t k = 0; k < terms; ++k) {
    if (k > 0 && chain_of(k) != chain_of(k - 1)) chains.emplace_back();
    const auto [a, b] = factors(k);
    chains.back() = std::fma(a, b, chains.back());
  }
  return tree(chains, std::plus());
}

/// Values of many magnitudes, so that the order of a sum changes its bits.
inline std::vector<float> rough(int64_t count) {
  return tabulate(count, [](int64_t k) {
    return std::ldexp(static_cast<float>(k * k * 7919 % 10007 - 5003) / 3, static_cast<int>(k % 9));
  });
}

/// Applies `of_line` to each line along the middle axis of an (outer, length, inner) array, and returns the results in
/// the same arrangement.
template <class T, class Function>
auto by_lines(const std::vector<T>& values, const Shape& shape, Function of_line) {
  decltype(of_line(values)) all;
  for (int64_t line = 0; line < shape[0] * shape[2]; ++line) {
    const auto at = [&](int64_t k, int64_t length) {
      return static_cast<size_t>((line / shape[2] * length + k) * shape[2] + line % shape[2]);
    };
    const auto results = of_line(tabulate(shape[1], [&](int64_t k) { return values[at(k, shape[1])]; }));
    all.resize(static_cast<size_t>(shape[0] * shape[2]) * results.size());
    for (int64_t k = 0; k < std::ssize(results); ++k) all[at(k, std::ssize(results))] = results[static_cast<size_t>(k)];
  }
  return all;
}

inline std::string name_of(const Shape& shape) {
  return std::to_string(shape[0]) + 'x' + std::to_string(shape[1]) + 'x' + std::to_string(shape[2]);
}

}  // namespace isokern::conformance
