// Each expected text is NumPy's. tests/numpy/exchange.py compares thousands more with NumPy itself.
#include <cmath>
#include <iomanip>
#include <isokern/io.hpp>
#include <locale>
#include <sstream>

#include "tests/support.hpp"

namespace printing_tests {

namespace {

template <class T>
std::string row(const std::vector<T>& values) {
  return ik::to_string(ik::array(values));
}

template <class T>
std::string scalar(T value) {
  return ik::to_string(ik::array(std::vector{value}, ik::Shape{}));
}

struct Commas : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

}  // namespace

TEST_CASE("printed elements share one width and notation") {
  CHECK(row<bool>({true, false}) == "[ True False]");
  CHECK(row<int8_t>({-128, 65}) == "[-128   65]");
  CHECK(row<uint64_t>({UINT64_MAX, 0}) == "[18446744073709551615                    0]");
  CHECK(row<float>({1, -2.5f, 0.125f}) == "[ 1.    -2.5    0.125]");
  CHECK(row<double>({1.0 / 3, 0.999999999}) == "[0.33333333 1.        ]");
  CHECK(row<double>({1, 1000}) == "[   1. 1000.]");
  CHECK(row<double>({1, 1001}) == "[1.000e+00 1.001e+03]");
  CHECK(row<double>({1e-5, 1e100}) == "[1.e-005 1.e+100]");
  CHECK(row<float>({1e6f}) == "[1.e+06]");
  CHECK(row<double>({NAN, -INFINITY, -0.0}) == "[ nan -inf  -0.]");
  CHECK(row<ik::half>({0.1, 3.14159}) == "[0.1  3.14]");
  CHECK(row<std::complex<float>>({{1, 2}, {-0.5f, -0.25f}}) == "[ 1. +2.j   -0.5-0.25j]");
}

TEST_CASE("a bfloat16 prints with the fewest digits that identify it") {
  CHECK(row<ik::bfloat16>({0.1, 3.14159, 256}) == "[1.00e-01 3.14e+00 2.56e+02]");
  std::vector<ik::bfloat16> finite;
  for (uint16_t bits = 0; bits < 0x7f80; bits += 7) finite.push_back(ik::bfloat16::from_bits(bits));
  const auto all = ik::array(finite, ik::device("cpu"));
  for (size_t k = 0; k < finite.size(); ++k)
    REQUIRE(ik::bfloat16(std::stod(ik::to_string(all.at(0, static_cast<int64_t>(k))))).bits() == finite[k].bits());
}

TEST_CASE("rank 0 prints as a scalar, and an empty array as brackets") {
  CHECK(scalar(true) == "True");
  CHECK(scalar(2.0f) == "2.0");
  CHECK(scalar(1.0 / 3) == "0.3333333333333333");
  CHECK(scalar(1e16) == "1e+16");
  CHECK(scalar(std::complex<double>(1, -2.5)) == "(1-2.5j)");
  CHECK(scalar(std::complex<double>(0, 2)) == "2j");
  CHECK(ik::to_string(ik::empty<float>({2, 0, 3})) == "[]");
}

TEST_CASE("printing nests, wraps and elides any view") {
  ON_EVERY_DEVICE();
  CHECK(ik::to_string(ik::arange<int32_t>(0, 8).reshape({2, 2, 2}).flip(1)) ==
        "[[[2 3]\n  [0 1]]\n\n [[6 7]\n  [4 5]]]");
  CHECK(ik::to_string(ik::arange<int32_t>(0, 26)) ==
        "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]");
  CHECK(ik::to_string(ik::arange<int32_t>(0, 1001)) == "[   0    1    2 ...  998  999 1000]");
  CHECK(ik::to_string(ik::arange<int32_t>(0, 1200).reshape({2, 600}).transpose()) ==
        "[[   0  600]\n [   1  601]\n [   2  602]\n ...\n [ 597 1197]\n [ 598 1198]\n [ 599 1199]]");
}

TEST_CASE("printing downloads only the edges") {
  ON_EVERY_DEVICE();
  const auto one = ik::array(std::vector<int32_t>{7});
  CHECK(ik::to_string(one.broadcast_to({2, int64_t{1} << 50})) == "[[7 7 7 ... 7 7 7]\n [7 7 7 ... 7 7 7]]");
  CHECK_FAILS(ik::ShapeError, ik::to_string(one.broadcast_to(std::vector<int64_t>(40, 2))), "print a slice");
}

TEST_CASE("a stream's locale and flags do not change an array's text") {
  const std::locale previous = std::locale::global(std::locale(std::locale::classic(), new Commas));
  std::ostringstream out;
  out << std::hex << std::setprecision(1) << ik::array(std::vector{1234.25}) << ik::array(std::vector{1234567});
  std::locale::global(previous);
  CHECK(out.str() == "[1234.25][1234567]");
}

TEST_CASE("an error in printing names the caller's line") {
  std::ostringstream out;
  CHECK_FAILS(ik::Error, out << ik::Array<float>(), "refers to nothing");
  const auto a = ik::zeros<float>(2);
  CHECK_FAILS(ik::KernelError, ik::launch(2, [&](const ik::Index&) { out << a; }), "kernel");
}

}  // namespace printing_tests
