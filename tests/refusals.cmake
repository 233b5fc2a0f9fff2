# Code that must not compile, and whose error must give the remedy.
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)

function(compile status pattern statement)
  file(WRITE refusal.cpp "#include <isokern/isokern.hpp>
namespace ik = isokern;
void f(ik::Array<float> a) { ik::launch(a.shape(), [&](ik::Index i) { ${statement}; }); }")
  expect(${status} "${pattern}" ${CXX} -std=c++20 -fsyntax-only -I${ROOT}/core/include -I${ROOT}/kernels/include refusal.cpp)
endfunction()

compile(0 "^$" "a[i] = ik::cast<float>(i) * 0.5")
compile(1 "refusal.cpp:3.*ik::if_" "if (a[i] > 0) a[i] = 0")
compile(1 "refusal.cpp:3.*ik::while_" "while (a[i] > 0) a[i] -= 1")
compile(1 "refusal.cpp:3.*ik::select" "a[i] = i > 0 ? 1 : 2")
compile(1 "refusal.cpp:3.*ik::cast" "i * 0.5")
compile(1 "refusal.cpp:3.*ik::cast" "a[i] = i")
compile(1 "refusal.cpp:3.*ik::cast" "a[i] += i")
compile(1 "must be a bool" "ik::return_if(i % 2)")
compile(1 "ik::cond" "ik::if_(i > 0, [&] { return a[i] + 1; })")
compile(1 "refusal.cpp:3" "a.at(0, 0) = a")
compile(1 "refusal.cpp:3.*ik::cast" "ik::make_complex(a[i], 1) < 0")
compile(1 "refusal.cpp:3.*field" "struct S { float x; }; ik::empty<S>(1)[i]")
compile(1 "32 or 64 bits" "ik::atomic_add(ik::empty<int16_t>(1)[0], 1)")
compile(1 "ik::cast" "ik::atomic_min(ik::empty<int32_t>(1)[0], i)")
compile(1 "ik::cast" "ik::launch_groups(1, 1, [&](ik::Group g) { g.scan(i > 0, ik::Sum{}); })")
compile(1 "ik::cast" "a += ik::empty<double>(1)")
compile(1 "ik::cast" "a.assign(ik::empty<int32_t>(1))")
compile(1 "no order" "ik::amax(ik::make_complex(a, 1))")
