# Writes mutants.hpp for api/mutants.cpp: copies of the examples of groups, each with one fault.
set(mutants_code "")
set(mutants_table "")
set(mutants_count 0)

# The line of `text` on which `phrase` first stands.
function(find_line result text phrase)
  string(FIND "${text}" "${phrase}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "An example no longer has \"${phrase}\"; update tests/mutants.cmake")
  endif()
  string(SUBSTRING "${text}" 0 ${position} before)
  string(REGEX REPLACE "[^\n]" "" before "${before}")
  string(LENGTH "_${before}" line)
  set(${result} ${line} PARENT_SCOPE)
endfunction()

# Replaces `old` with `new`. The report must have `finding`, and the line of each further phrase.
function(mutate example old new finding)
  set(source ${PROJECT_SOURCE_DIR}/examples/groups/${example}.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  find_line(unused "${text}" "${old}")
  string(REPLACE "${old}" "${new}" text "${text}")
  set(lines "")
  foreach(phrase IN LISTS ARGN)
    find_line(line "${text}" "${phrase}")
    string(APPEND lines "${line}, ")
  endforeach()
  math(EXPR n "${mutants_count} + 1")
  string(REPLACE "namespace example" "namespace mutant${n}" text "${text}")
  string(REPLACE "#pragma once" "" text "${text}")
  string(APPEND mutants_code "#line 1 \"${example}-${n}.hpp\"\n${text}")
  string(APPEND mutants_table "  {\"${example}-${n}.hpp\", \"${finding}\", {${lines}},\n"
                              "   [](const Inputs& in) { mutant${n}::${example}(${${example}_arguments}); }},\n")
  set(mutants_code "${mutants_code}" PARENT_SCOPE)
  set(mutants_table "${mutants_table}" PARENT_SCOPE)
  set(mutants_count ${n} PARENT_SCOPE)
endfunction()

set(transpose_arguments "in.wide, in.tall")
mutate(transpose "g.barrier()" "" race "tile(y + k, x) =" "= tile(x, y + k)")
mutate(transpose "left + x < columns" "left + x <= columns" "read out of range" "= in(top")
mutate(transpose "= tile(x, y + k)" "= tile(x, y + k + 1)" "never written" "= tile(x, y + k + 1)")

set(matmul_arguments "in.wide, in.tall, in.square")
mutate(matmul "g.barrier();  // the squares" "//" race "of_a(y, x) =" "ik::fma")
mutate(matmul "g.barrier();  // all have" "//" race "of_a(y, x) =" "ik::fma")
mutate(matmul "of_b(k, x)" "of_b(k + 1, x)" "read out of range" "ik::fma")

set(softmax_arguments "in.wide, in.wide.copy()")
mutate(softmax "g.barrier()" "" race "peaks[tile.index()] =" "peaks[k]")
mutate(softmax "peaks[tile.index()]" "peaks[tile.index() + 1]" "write out of range" "peaks[tile.index() + 1]")
mutate(softmax "row[k] / sum" "row[k - 1] / sum" "read out of range" "row[k - 1]")

set(histogram_arguments "in.values, isokern::zeros<uint32_t>(256)")
mutate(histogram "g.barrier();  // all are cleared" "//" race "counts[g.local()] = 0" "counts[values[k]]")
mutate(histogram "g.barrier();  // all are counted" "//" race "counts[values[k]]" "bins[g.local()]")
mutate(histogram "values[k]" "values[k + 1]" "read out of range" "values[k + 1]")

set(nbody_arguments "in.bodies, in.bodies.copy(), 0.5F")
mutate(nbody "g.barrier();  // the tile" "//" race "tile(g.local(), part) =" "tile(k, 0)")
mutate(nbody "g.barrier();  // all have" "//" race "tile(g.local(), part) =" "tile(k, 0)")
mutate(nbody "tile(k, 3)" "tile(k - 1, 3)" "read out of range" "tile(k - 1, 3)")

file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/mutants.hpp @ONLY CONTENT [[
@mutants_code@
namespace mutant {
struct Inputs {
  isokern::Array<float> wide, tall, square, bodies;
  isokern::Array<uint8_t> values;
};
struct Mutant {
  const char* file;
  const char* finding;
  std::vector<unsigned> lines;
  void (*run)(const Inputs&);
};
inline const std::vector<Mutant> all{
@mutants_table@};
}
]])
