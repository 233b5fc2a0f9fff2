// What each function's result should be, from libraries that share nothing with isokern.
#pragma once

#include <complex>
#include <string>

namespace accuracy {

using Wide = long double;

struct RealOracle {
  double bound;               // in ulp; 0.5 for a correctly rounded function
  Wide (*exact)(Wide, Wide);  // MPFR, to 64 bits; null where the result depends on the type
  double (*quick)(double);    // the host's double function, for the sweep of a one-argument float function
  int symmetry = 0;           // f(-x) is this times f(x), unless it is 0
};

struct ComplexOracle {
  double bound;  // in ulp of the larger part
  std::complex<Wide> (*exact)(std::complex<Wide>, std::complex<Wide>);
  /// What the bound grows with, for a function that magnifies the error of a step.
  Wide (*condition)(std::complex<Wide>, std::complex<Wide>) = nullptr;
  /// As in C++, a plain product can overflow when the modulus is out of range, though both parts are not.
  bool plain_products = false;
};

const RealOracle& real_oracle(const std::string& name);
const ComplexOracle& complex_oracle(const std::string& name);

}  // namespace accuracy
