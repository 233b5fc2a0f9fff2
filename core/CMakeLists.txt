# The layers of core, from the lowest to the highest. A file may include the public headers, its own layer and those
# before it. tests/layers.py checks that, and docs/architecture.md says what each is for.
set(isokern_layers
  support
  ir
  platform
  device
  profile
  trace
  autodiff
  math
  compiler/analysis
  compiler/emit
  compiler/expand
  compiler/lower
  compiler/schedule
  compiler/vectorize
  compiler
  proof
  runtime/queues
  runtime/capture
  runtime/store
  runtime/variants
  runtime
  array
  expr
)
set(isokern_layers ${isokern_layers} PARENT_SCOPE)

isokern_glob(sources ${isokern_layers})
list(FILTER sources EXCLUDE REGEX "^math/")
isokern_add_part(isokern_core OBJECT ${sources})
isokern_unity_build(isokern_core)
target_link_libraries(isokern_core PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(isokern_core PRIVATE
                           $<$<OR:$<CONFIG:Debug>,$<BOOL:${ISOKERN_VERIFY_PASSES}>>:ISOKERN_VERIFY_PASSES>)

# Definitions and derivative rules only record operations, so optimising them would cost build time and gain little.
isokern_glob(sources math)
isokern_add_part(isokern_math OBJECT ${sources})
isokern_unity_build(isokern_math)
target_compile_options(isokern_math PRIVATE -O0)
target_sources(isokern_core INTERFACE $<TARGET_OBJECTS:isokern_math>)
set_source_files_properties(autodiff/rules.cpp PROPERTIES COMPILE_OPTIONS -O0)

# What turns a lowered kernel into code, and calls that code. A change to any of it makes stored code stale.
file(GLOB_RECURSE isokern_generators CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backends/*pp ${PROJECT_SOURCE_DIR}/core/ir/*pp
     ${PROJECT_SOURCE_DIR}/core/platform/*pp ${PROJECT_SOURCE_DIR}/core/compiler/vectorize/*pp)
set(isokern_fingerprint ${CMAKE_CURRENT_BINARY_DIR}/generated/fingerprint.inc)
file(CONFIGURE OUTPUT generators.txt CONTENT "${isokern_generators}" @ONLY)
add_custom_command(OUTPUT ${isokern_fingerprint}
  COMMAND ${CMAKE_COMMAND} -DLIST=${CMAKE_CURRENT_BINARY_DIR}/generators.txt -DOUTPUT=${isokern_fingerprint}
          -P ${PROJECT_SOURCE_DIR}/cmake/fingerprint.cmake
  DEPENDS ${isokern_generators} VERBATIM)
target_sources(isokern_core PRIVATE ${isokern_fingerprint})
set_source_files_properties(runtime/store/settings.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
