# isokern_add_bundle(<name> [TARGETS <target>...] COMMAND <program> [<argument>...] [DEPENDS <file>...])
#
# Runs the program under `isokern precompile` at build time, and makes a library <name> that holds the bundle. Whatever
# links it loads the bundle as it starts. The program may be a CMake target, which must not link <name> itself.
function(isokern_add_bundle name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "TARGETS;COMMAND;DEPENDS")
  if(NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "isokern_add_bundle: expected a name, [TARGETS <target>...] and COMMAND <program> [<argument>...]")
  endif()
  if(NOT TARGET isokern::cli)
    message(FATAL_ERROR "isokern_add_bundle needs the isokern command; build isokern with ISOKERN_BUILD_CLI=ON")
  endif()

  list(POP_FRONT arg_COMMAND program)
  if(TARGET ${program})
    list(APPEND arg_DEPENDS ${program})
    set(program $<TARGET_FILE:${program}>)
  endif()
  list(TRANSFORM arg_TARGETS PREPEND --target=)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/${name}.ikb)
  add_custom_command(OUTPUT ${bundle}
    COMMAND isokern::cli precompile ${arg_TARGETS} -o ${bundle} -- ${program} ${arg_COMMAND}
    DEPENDS isokern::cli ${arg_DEPENDS}
    COMMENT "Precompiling ${name}.ikb" VERBATIM)

  string(REGEX REPLACE "([\"\\\\])" "\\\\\\1" quoted "${bundle}")
  file(CONFIGURE OUTPUT ${name}.ikb.cpp @ONLY CONTENT [[
#include <isokern/device.hpp>

asm(R"isokern(
.pushsection .rodata
isokern_bundle_begin: .incbin "@quoted@"
isokern_bundle_end:
.popsection
)isokern");

extern "C" __attribute__((visibility("hidden"))) const std::byte isokern_bundle_begin[], isokern_bundle_end[];

// Before the static constructors of the application, which may launch.
__attribute__((constructor(101))) static void load() {
  isokern::load_bundle(std::span(+isokern_bundle_begin, +isokern_bundle_end));
}
]])
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.ikb.cpp)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${bundle} COMPILE_OPTIONS -fno-lto)
  add_library(${name}_object OBJECT ${source} ${bundle})
  set_target_properties(${name}_object PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF CXX_CLANG_TIDY "")
  target_link_libraries(${name}_object PRIVATE isokern::isokern)

  # As a plain object, since a linker would leave it in an archive: nothing refers to it.
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE $<TARGET_OBJECTS:${name}_object> isokern::isokern)
  add_dependencies(${name} ${name}_object)
endfunction()
