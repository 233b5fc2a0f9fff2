isokern_add_part(isokern_core OBJECT
  array/fields.cpp
  array/initializers.cpp
  array/memory.cpp
  array/reshaping.cpp
  array/shape.cpp
  array/transfer.cpp
  array/view.cpp
  capture/capture.cpp
  capture/ikr.cpp
  capture/image.cpp
  capture/replay.cpp
  capture/validate.cpp
  derive/activity.cpp
  derive/digamma.cpp
  derive/forward.cpp
  derive/ledger.cpp
  derive/rules.cpp
  expr/cuts.cpp
  expr/evaluate.cpp
  expr/formula.cpp
  expr/fragment.cpp
  expr/function_trace.cpp
  expr/watch.cpp
  io/container.cpp
  io/file.cpp
  ir/builder.cpp
  ir/canonical.cpp
  ir/fold.cpp
  ir/kernel.cpp
  ir/ops.cpp
  ir/print.cpp
  ir/verify.cpp
  math/complex.cpp
  math/corrections.cpp
  math/definitions.cpp
  math/error_function.cpp
  math/exponential.cpp
  math/fast.cpp
  math/gamma.cpp
  math/halves.cpp
  math/integers.cpp
  math/inverse_trigonometric.cpp
  math/logarithm.cpp
  math/roots.cpp
  math/rounding.cpp
  math/trigonometric.cpp
  passes/address_parts.cpp
  passes/align_rounds.cpp
  passes/assign_parameters.cpp
  passes/cells.cpp
  passes/check_bounds.cpp
  passes/check_groups.cpp
  passes/correct_rounding.cpp
  passes/crossing_loads.cpp
  passes/divide.cpp
  passes/expand.cpp
  passes/expand_collectives.cpp
  passes/expand_functions.cpp
  passes/expand_indices.cpp
  passes/flip_signs.cpp
  passes/hide_zeros.cpp
  passes/intervals.cpp
  passes/item.cpp
  passes/lead_store.cpp
  passes/legalize.cpp
  passes/loop_clamp.cpp
  passes/loop_limits.cpp
  passes/lower.cpp
  passes/lower_atomics.cpp
  passes/mask_byte_selects.cpp
  passes/merge_accesses.cpp
  passes/narrow_integers.cpp
  passes/patterns.cpp
  passes/phases.cpp
  passes/places.cpp
  passes/rare_branches.cpp
  passes/relax.cpp
  passes/remove_dead_code.cpp
  passes/repeat_exits.cpp
  passes/resolve_addresses.cpp
  passes/routes.cpp
  passes/runs.cpp
  passes/schedule_groups.cpp
  passes/schedule_lanes.cpp
  passes/schedule_loops.cpp
  passes/schedule_patches.cpp
  passes/schedule_phases.cpp
  passes/schedule_shared_tiles.cpp
  passes/schedule_threads.cpp
  passes/schedule_tile_loops.cpp
  passes/schedule_tiles.cpp
  passes/serialize_atomics.cpp
  passes/several_items.cpp
  passes/speculation.cpp
  passes/split_complex.cpp
  passes/split_offsets.cpp
  passes/streams.cpp
  passes/uniformity.cpp
  passes/widen_halves.cpp
  passes/write_reports.cpp
  proof/linear.cpp
  proof/outline.cpp
  proof/prover.cpp
  proof/races.cpp
  proof/symbolic_arithmetic.cpp
  proof/symbolic_control.cpp
  proof/witness.cpp
  runtime/capabilities.cpp
  runtime/cores.cpp
  runtime/device_state.cpp
  runtime/devices.cpp
  runtime/dispatch.cpp
  runtime/dump.cpp
  runtime/failure_router.cpp
  runtime/fences.cpp
  runtime/kernel_cache.cpp
  runtime/launch.cpp
  runtime/launcher.cpp
  runtime/memory_pool.cpp
  runtime/overlaps.cpp
  runtime/plan.cpp
  runtime/queue.cpp
  runtime/recent_launches.cpp
  runtime/report_log.cpp
  runtime/sequence.cpp
  runtime/size_classes.cpp
  runtime/submission.cpp
  runtime/taint.cpp
  runtime/tilings.cpp
  runtime/timeline.cpp
  runtime/transcript.cpp
  runtime/wording.cpp
  store/bundle.cpp
  store/collector.cpp
  store/disk_cache.cpp
  store/loaded_bundles.cpp
  store/program_store.cpp
  store/settings.cpp
  support/notice.cpp
  support/scratch.cpp
  trace/array_table.cpp
  trace/collectives.cpp
  trace/compare.cpp
  trace/coords.cpp
  trace/decode.cpp
  trace/elements.cpp
  trace/endless_loops.cpp
  trace/fault_guard.cpp
  trace/half.cpp
  trace/host_variables.cpp
  trace/local_copies.cpp
  trace/message.cpp
  trace/number.cpp
  trace/probe.cpp
  trace/regions.cpp
  trace/selects.cpp
  trace/splice.cpp
  trace/tape.cpp
  trace/term.cpp
  trace/values.cpp
)
target_link_libraries(isokern_core PRIVATE nlohmann_json::nlohmann_json)
isokern_precompile_headers(isokern_core)

# What turns a lowered kernel into code, and calls that code. A change to any of it makes stored code stale.
file(GLOB_RECURSE isokern_generators CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backends/*pp ${PROJECT_SOURCE_DIR}/core/ir/*pp)
set(isokern_fingerprint ${CMAKE_CURRENT_BINARY_DIR}/generated/fingerprint.inc)
file(CONFIGURE OUTPUT generators.txt CONTENT "${isokern_generators}" @ONLY)
add_custom_command(OUTPUT ${isokern_fingerprint}
  COMMAND ${CMAKE_COMMAND} -DLIST=${CMAKE_CURRENT_BINARY_DIR}/generators.txt -DOUTPUT=${isokern_fingerprint}
          -P ${PROJECT_SOURCE_DIR}/cmake/fingerprint.cmake
  DEPENDS ${isokern_generators} VERBATIM)
target_sources(isokern_core PRIVATE ${isokern_fingerprint})
set_source_files_properties(store/settings.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Definitions and rules only record operations, so optimising them would cost build time and gain little.
get_target_property(isokern_definitions isokern_core SOURCES)
list(FILTER isokern_definitions INCLUDE REGEX "^math/|^derive/(digamma|rules)")
set_source_files_properties(${isokern_definitions} PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
