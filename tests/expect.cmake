# Runs a command, and fails unless it exits with `status` and prints something that matches `pattern`.
# What it printed is left in `output`.
function(expect status pattern)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE result OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT result STREQUAL status OR NOT output MATCHES "${pattern}")
    message(SEND_ERROR "${ARGN}\nexpected status ${status} and \"${pattern}\", got ${result} and:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()
