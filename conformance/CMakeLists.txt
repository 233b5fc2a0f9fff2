isokern_glob(sources . cases faults fuzz library limits processes reports)
add_library(isokern_conformance STATIC ${sources})
isokern_configure(isokern_conformance)
isokern_unity_build(isokern_conformance)
# The cases only record kernels, so optimising them would cost build time and gain nothing.
target_compile_options(isokern_conformance PRIVATE -O0)
# These go through gigabytes on the host.
set_source_files_properties(patterns.cpp probe.cpp PROPERTIES COMPILE_OPTIONS -O2)
# Whoever links this supplies the library's parts.
target_link_libraries(isokern_conformance PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(isokern_conformance PRIVATE $<TARGET_PROPERTY:isokern_backends,INTERFACE_COMPILE_DEFINITIONS>)
