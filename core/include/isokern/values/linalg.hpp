// The linear algebra of Vec and Mat, and rotations. Each function is written once, on Vals, and the host evaluates the
// same code. Sums run over ascending indices, and no product is fused into one except under Math::fast.
#pragma once

#include <isokern/complex.hpp>
#include <isokern/control.hpp>
#include <isokern/values/vec.hpp>

namespace isokern {
namespace detail {

/// The extents of a Vec or a Mat, of the host or of a kernel. A Vec has no columns.
template <Vectorial X>
inline constexpr int rows_of = PartsOf<StoredOf<X>>::count;
template <Vectorial X>
inline constexpr int columns_of = PartsOf<typename PartsOf<StoredOf<X>>::Part>::count;

template <class X>
concept AnyVec = Vectorial<X> && columns_of<X>
== 0;
template <class X>
concept AnyMat = Vectorial<X> && columns_of<X> >
0;

/// `term(0) + term(1) + ...`, from the left.
template <class Term>
auto sum_over(int count, const Term& term) {
  auto total = term(0);
  for (int k = 1; k < count; ++k) total = total + term(k);
  return total;
}

/// Combines the components of a Vec or a Mat, from the left.
template <Vectorial X, class Combine>
auto fold_components(const X& vector, const Combine& combine) {
  const auto fold = [&](const auto& x) {
    auto total = component(x, 0);
    for (int k = 1; k < VectorTraits<StoredOf<X>>::count; ++k) total = combine(total, component(x, k));
    return total;
  };
  return on_host_or_device(fold, vector);
}

template <class X>
constexpr void require_square() {
  static_assert(rows_of<X> == columns_of<X>, "isokern: this function needs a square Mat");
}

template <class X>
constexpr void require_floats() {
  static_assert(Floating<ComponentOf<X>>, "isokern: these components need an ik::cast<T> to a float");
}

template <class X, int N>
constexpr void require_length() {
  static_assert(rows_of<X> == N, "isokern: a vector in space has 3 components, and a quaternion 4");
}

/// Gaussian elimination with partial pivoting, which makes `a` upper triangular and does the same to the rows of `b`.
/// Gives whether it has swapped rows an odd number of times.
template <class T, int N, class Right>
Val<bool> eliminate(Val<Mat<T, N, N>>& a, Val<Right>& b) {
  Val<bool> is_odd;
  for (int k = 0; k < N; ++k) {
    for (int r = k + 1; r < N; ++r) {
      const Val<bool> swaps = abs(a(r, k)) > abs(a(k, k));
      const auto swap_rows = [&](auto& m) {
        const auto upper = m[k];
        m[k] = select(swaps, m[r], upper);
        m[r] = select(swaps, upper, m[r]);
      };
      swap_rows(a);
      swap_rows(b);
      is_odd ^= swaps;
    }
    for (int r = k + 1; r < N; ++r) {
      const Val<T> factor = select(a(k, k) == constant(0), constant(0), a(r, k) / a(k, k));
      for (int c = k + 1; c < N; ++c) a(r, c) -= factor * a(k, c);
      b[r] -= factor * b[k];
    }
  }
  return is_odd;
}

template <class T, int N, class Right>
Val<Right> solved(Val<Mat<T, N, N>> a, Val<Right> b) {
  eliminate(a, b);
  for (int r = N; r-- > 0;) {
    for (int c = r + 1; c < N; ++c) b[r] -= a(r, c) * b[c];
    b[r] /= a(r, r);
  }
  return b;
}

/// The determinant of the rows from `row` on, and of the columns whose bits are set, by Laplace's expansion.
template <class T, int N>
Val<T> cofactor_expansion(const Val<Mat<T, N, N>>& m, int row, unsigned columns) {
  if (row == N - 1) return m(row, std::countr_zero(columns));
  Val<T> total;
  for (int c = 0, terms = 0; c < N; ++c) {
    if ((columns >> c & 1) == 0) continue;
    const Val<T> term = m(row, c) * cofactor_expansion(m, row + 1, columns & ~(1U << c));
    total = terms == 0 ? term : terms % 2 == 0 ? total + term : total - term;
    ++terms;
  }
  return total;
}

/// Jacobi's rotation that clears `a(p, q)` of a symmetric 3 by 3 matrix. It also rotates the rows of `vectors`.
template <class T>
void rotate_plane(Val<Mat<T, 3, 3>>& a, Val<Mat<T, 3, 3>>& vectors, int p, int q) {
  const int r = 3 - p - q;
  const Val<T> gap = (a(q, q) - a(p, p)) * constant(0.5);
  const Val<T> radius = sqrt(gap * gap + a(p, q) * a(p, q));
  const Val<T> t = select(radius == constant(0), constant(0), a(p, q) / (gap + copysign(radius, gap)));
  const Val<T> c = constant(1) / sqrt(constant(1) + t * t);
  const Val<T> s = t * c;
  a(p, p) -= t * a(p, q);
  a(q, q) += t * a(p, q);
  a(p, q) = a(q, p) = select(radius == constant(0), a(p, q), constant(0));  // with no rotation, its tangent stays
  const auto turn = [&](auto& x, auto& y) {
    const auto old = x;
    x = c * x - s * y;
    y = s * old + c * y;
  };
  turn(a(r, p), a(r, q));
  a(p, r) = a(r, p);
  a(q, r) = a(r, q);
  turn(vectors[p], vectors[q]);
}

/// The eigenvalues of the symmetric matrix with the lower triangle of `m`, ascending, in row 0. Each further row is the
/// eigenvector of one.
template <class T>
Val<Mat<T, 4, 3>> eigensystem(const Val<Mat<T, 3, 3>>& m) {
  Val<T> largest = abs(m(0, 0));
  for (int k = 3; k < 9; ++k) largest = k % 3 <= k / 3 ? max(largest, abs(m(k / 3, k % 3))) : largest;
  // A power of two brings the matrix near 1, so that no square overflows.
  Val<int32_t> exponent;
  frexp(largest, &exponent);
  auto a = vector_of<Mat<T, 3, 3>>(
      [&](int k) { return ldexp(m(std::max(k / 3, k % 3), std::min(k / 3, k % 3)), -exponent); });
  Val<Mat<T, 3, 3>> vectors = Mat<T, 3, 3>::identity();
  for ([[maybe_unused]] const Int& sweep : range(constant(sizeof(T) == 8 ? 5 : 4))) {
    rotate_plane(a, vectors, 0, 1);
    rotate_plane(a, vectors, 0, 2);
    rotate_plane(a, vectors, 1, 2);
  }
  // Where eigenvalues coincide, a change that couples their vectors makes those jump. This adds 0 with an infinite
  // slope.
  for (int p = 0; p < 3; ++p) {
    const int q = (p + 1) % 3;
    const auto huge = constant(std::numeric_limits<T>::max());
    const Val<T> jump = select(a(p, p) == a(q, q) && a(p, q) == constant(0), a(p, q) * huge * huge * huge, constant(0));
    const Val<Vec<T, 3>> first = vectors[p];
    vectors[p] -= jump * vectors[q];
    vectors[q] += jump * first;
  }
  Val<Mat<T, 4, 3>> result;
  for (int k = 0; k < 3; ++k) result(0, k) = ldexp(a(k, k), exponent), result[k + 1] = vectors[k];
  for (const int k : {0, 1, 0}) {
    const Val<bool> swaps = result(0, k + 1) < result(0, k);
    const auto order = [&](auto& x, auto& y) {
      const auto first = x;
      x = select(swaps, y, x);
      y = select(swaps, first, y);
    };
    order(result(0, k), result(0, k + 1));
    order(result[k + 1], result[k + 2]);
  }
  return result;
}

/// The vector part of a quaternion.
template <class T>
Val<Vec<T, 3>> vector_part(const Val<Vec<T, 4>>& q) {
  return {q[0], q[1], q[2]};
}

}  // namespace detail

/// @addtogroup api_values
/// @{

/// The sum of the components of a Vec or a Mat, in their own type.
template <detail::Vectorial X>
auto sum(const X& x) {
  using T = detail::ComponentOf<X>;
  if constexpr (!detail::InKernel<X> && std::is_floating_point_v<T>) {
    T total = detail::component_or_number(x, 0);
    for (int k = 1; k < detail::VectorTraits<detail::StoredOf<X>>::count; ++k)
      total = detail::opaque(total + detail::component_or_number(x, k));
    return total;
  } else {
    return detail::fold_components(x, [](const auto& a, const auto& b) { return a + b; });
  }
}

/// The least component of a Vec or a Mat, as by min().
template <detail::Vectorial X>
auto amin(const X& x) {
  return detail::fold_components(x, [](const auto& a, const auto& b) { return min(a, b); });
}

/// The greatest component of a Vec or a Mat, as by max().
template <detail::Vectorial X>
auto amax(const X& x) {
  return detail::fold_components(x, [](const auto& a, const auto& b) { return max(a, b); });
}

/// Whether some component of a Vec or a Mat is not 0.
template <detail::Vectorial X>
auto any(const X& x) {
  return detail::fold_components(cast<bool>(x), [](const auto& a, const auto& b) { return a | b; });
}

/// Whether every component of a Vec or a Mat is not 0.
template <detail::Vectorial X>
auto all(const X& x) {
  return detail::fold_components(cast<bool>(x), [](const auto& a, const auto& b) { return a & b; });
}

/// The sum of the products of the components of two Vecs, or of two Mats. Neither is conjugated.
template <detail::Vectorial A, detail::Vectorial B>
auto dot(const A& a, const B& b) {
  return sum(a * b);
}

/// The cross product of two Vecs of 3 components.
template <detail::AnyVec A, detail::AnyVec B>
auto cross(const A& a, const B& b) {
  detail::require_length<A, 3>();
  detail::require_length<B, 3>();
  const auto from = []<class X>(const X& x, int first) {
    using Rotated = std::conditional_t<detail::InKernel<X>, Val<detail::StoredOf<X>>, detail::StoredOf<X>>;
    return Rotated{x[first], x[(first + 1) % 3], x[(first + 2) % 3]};
  };
  return from(a, 1) * from(b, 2) - from(a, 2) * from(b, 1);
}

/// The Euclidean norm of a Vec or a Mat. It is the root of the sum of the squares, which may overflow or underflow.
template <detail::Vectorial X>
auto norm(const X& x) {
  detail::require_floats<X>();
  const auto square = [](const auto& v) { return abs2(v); };
  return detail::on_host_or_device([&](const auto& v) { return sqrt(sum(detail::componentwise(square, v))); }, x);
}

/// A Vec divided by its norm(). Where that is 0, the Vec stays as it is.
template <detail::AnyVec X>
auto normalize(const X& x) {
  const auto scale = [](const auto v) {
    const auto length = norm(v);
    return v / select(length == constant(0), constant(1), length);
  };
  return detail::on_host_or_device(scale, x);
}

/// The Mat whose component `(r, c)` is `a[r] * b[c]`.
template <detail::AnyVec A, detail::AnyVec B>
auto outer(const A& a, const B& b) {
  const auto multiply = [](const auto u, const auto v) {
    constexpr int columns = detail::rows_of<B>;
    using Result = Mat<detail::ValueOf<decltype(u[0] * v[0])>, detail::rows_of<A>, columns>;
    return detail::vector_of<Result>([&](int k) { return u[k / columns] * v[k % columns]; });
  };
  return detail::on_host_or_device(multiply, a, b);
}

/// A Mat with its rows as columns.
template <detail::AnyMat X>
auto transpose(const X& x) {
  using Result = Mat<detail::ComponentOf<X>, detail::columns_of<X>, detail::rows_of<X>>;
  std::conditional_t<detail::InKernel<X>, Val<Result>, Result> result;
  for (int r = 0; r < detail::rows_of<X>; ++r) {
    for (int c = 0; c < detail::columns_of<X>; ++c) result(c, r) = x(r, c);
  }
  return result;
}

/// The sum of the diagonal of a square Mat.
template <detail::AnyMat X>
auto trace(const X& x) {
  detail::require_square<X>();
  const auto add = [](const auto& m) { return detail::sum_over(detail::rows_of<X>, [&](int k) { return m(k, k); }); };
  return detail::on_host_or_device(add, x);
}

/// The matrix product of two Mats, or of a Mat and a Vec in either order. Each component is a dot().
template <detail::Vectorial A, detail::Vectorial B>
requires detail::AnyMat<A> || detail::AnyMat<B>
auto matmul(const A& a, const B& b) {
  static_assert((detail::AnyMat<A> ? detail::columns_of<A> : detail::rows_of<A>) == detail::rows_of<B>,
                "isokern: matmul needs as many columns on the left as rows on the right");
  constexpr bool in_kernel = detail::InKernel<A> || detail::InKernel<B>;
  using T = detail::Common<Val<detail::ComponentOf<A>>, Val<detail::ComponentOf<B>>>;
  static_assert(detail::Algebraic<T>, "isokern: matmul needs numbers of one type; use ik::cast<T>");
  if constexpr (detail::AnyVec<A>) {
    return matmul(transpose(b), a);
  } else {
    constexpr int rows = detail::rows_of<A>;
    using Result =
        std::conditional_t<detail::AnyVec<B>, Vec<T, rows>, Mat<T, rows, std::max(detail::columns_of<B>, 1)>>;
    std::conditional_t<in_kernel, Val<Result>, Result> result;
    const A left = a;  // so that an array's element is loaded once
    const B right = b;
    for (int r = 0; r < rows; ++r) {
      if constexpr (detail::AnyVec<B>) {
        result[r] = dot(left[r], right);
      } else {
        result[r] = matmul(left[r], right);
      }
    }
    return result;
  }
}

/// The determinant of a square Mat: up to 4 by 4 by cofactors, also of integers, and past that by elimination.
template <detail::AnyMat X>
auto det(const X& x) {
  detail::require_square<X>();
  const auto compute = []<class T, int N>(Val<Mat<T, N, N>> m) {
    if constexpr (N <= 4) {
      return detail::cofactor_expansion(m, 0, (1U << N) - 1);
    } else {
      detail::require_floats<Mat<T, N, N>>();
      Val<Vec<T, N>> unused;
      const Val<bool> is_odd = detail::eliminate(m, unused);
      Val<T> product = select(is_odd, -m(0, 0), m(0, 0));
      for (int k = 1; k < N; ++k) product *= m(k, k);
      return product;
    }
  };
  return detail::on_host_or_device(compute, x);
}

/// The `x` for which `matmul(a, x)` is `b`, by elimination with partial pivoting. `b` is a Vec or a Mat. A pivot of 0
/// gives infinities or NaN.
template <detail::AnyMat A, detail::Vectorial B>
auto solve(const A& a, const B& b) {
  detail::require_square<A>();
  static_assert(detail::rows_of<A> == detail::rows_of<B>,
                "isokern: solve needs as many rows on the right as on the left");
  using T = detail::Common<Val<detail::ComponentOf<A>>, Val<detail::ComponentOf<B>>>;
  static_assert(detail::Floating<T>, "isokern: these components need an ik::cast<T> to a float");
  const auto compute = [](const auto& m, const auto& right) {
    return detail::solved<T, detail::rows_of<A>, detail::WithComponents<B, T>>(m, right);
  };
  return detail::on_host_or_device(compute, a, b);
}

/// The inverse of a square Mat: the solve() of the identity.
template <detail::AnyMat X>
auto inverse(const X& x) {
  const auto compute = []<class T, int N, int Columns>(const Val<Mat<T, N, Columns>>& m) {
    return solve(m, detail::vector_of<Mat<T, N, N>>([](int k) { return constant(k / N == k % N ? 1 : 0); }));
  };
  return detail::on_host_or_device(compute, x);
}

/// The eigenvalues, ascending, and the eigenvectors of a symmetric 3 by 3 Mat of `float` or `double`, as a `std::pair`.
/// Column `k` of the second is the unit vector of eigenvalue `k`. Only the lower triangle is read. The errors are a few
/// ulp of the largest eigenvalue, also where eigenvalues coincide.
template <detail::AnyMat X>
auto eigh(const X& x) {
  using T = detail::ComponentOf<X>;
  static_assert(std::is_same_v<detail::StoredOf<X>, Mat<T, 3, 3>> && std::is_floating_point_v<T>,
                "isokern: eigh and eigvalsh take a 3 by 3 Mat of float or double");
  const auto all = detail::on_host_or_device([](const auto m) { return detail::eigensystem(m); }, x);
  return std::pair(all[0], transpose(std::conditional_t<detail::InKernel<X>, Val<Mat<T, 3, 3>>, Mat<T, 3, 3>>{
                               all[1], all[2], all[3]}));
}

/// The eigenvalues of a symmetric 3 by 3 Mat, ascending: the first result of eigh().
template <detail::AnyMat X>
auto eigvalsh(const X& x) {
  return eigh(x).first;
}

/// The unit quaternion, a Vec of `(x, y, z, w)`, that turns by `angle` radians around `axis`, anticlockwise as seen
/// from the axis's tip. `axis` need not be normalised.
template <detail::AnyVec Axis, detail::Operand Angle>
auto quaternion(const Axis& axis, const Angle& angle) {
  detail::require_length<Axis, 3>();
  using T = detail::ComponentOf<Axis>;
  const auto compute = [](const auto& direction, const Val<T>& radians) {
    const auto [sine, cosine] = sincos(radians * constant(0.5));
    const Val<Vec<T, 3>> v = normalize(direction) * sine;
    return Val<Vec<T, 4>>{v[0], v[1], v[2], cosine};
  };
  return detail::on_host_or_device(compute, axis, angle);
}

/// Hamilton's product of two quaternions: the rotation by `b`, and then by `a`.
template <detail::AnyVec A, detail::AnyVec B>
auto quaternion_multiply(const A& a, const B& b) {
  detail::require_length<A, 4>();
  detail::require_length<B, 4>();
  const auto compute = [](const auto p, const auto q) {
    const auto u = detail::vector_part(p);
    const auto v = detail::vector_part(q);
    const auto w = p[3] * v + q[3] * u + cross(u, v);
    return Val<Vec<detail::ComponentOf<decltype(w)>, 4>>{w[0], w[1], w[2], p[3] * q[3] - dot(u, v)};
  };
  return detail::on_host_or_device(compute, a, b);
}

/// The conjugate of a quaternion. That of a unit quaternion is the opposite rotation.
template <detail::AnyVec Q>
auto quaternion_conjugate(const Q& q) {
  detail::require_length<Q, 4>();
  return detail::on_host_or_device([]<class V>(const V& p) { return V{-p[0], -p[1], -p[2], p[3]}; }, q);
}

/// The Vec `v` of 3 components, rotated by the unit quaternion `q`.
template <detail::AnyVec Q, detail::AnyVec V>
auto rotate(const Q& q, const V& v) {
  detail::require_length<Q, 4>();
  const auto compute = [](const auto p, const auto x) {
    const auto u = detail::vector_part(p);
    const auto t = constant(2) * cross(u, x);
    return x + p[3] * t + cross(u, t);
  };
  return detail::on_host_or_device(compute, q, v);
}

/// The 3 by 3 Mat that rotates as the unit quaternion `q` does, when it multiplies a Vec from the left.
template <detail::AnyVec Q>
auto rotation_matrix(const Q& q) {
  detail::require_length<Q, 4>();
  const auto compute = []<class T>(const Val<Vec<T, 4>> p) {
    const auto twice = [&](int j, int k) { return constant(2) * p[j] * p[k]; };
    return detail::vector_of<Mat<T, 3, 3>>([&](int k) {
      const int r = k / 3;
      const int c = k % 3;
      if (r == c) return constant(1) - (twice((r + 1) % 3, (r + 1) % 3) + twice((r + 2) % 3, (r + 2) % 3));
      return c == (r + 1) % 3 ? twice(r, c) - twice(3 - r - c, 3) : twice(c, r) + twice(3 - r - c, 3);
    });
  };
  return detail::on_host_or_device(compute, q);
}

/// @}

}  // namespace isokern
