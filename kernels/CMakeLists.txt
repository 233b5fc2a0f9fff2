isokern_glob(sources io)
list(REMOVE_ITEM sources io/npz.cpp io/npz_absent.cpp)
isokern_add_part(isokern_kernels OBJECT ${sources})
if(TARGET isokern_zip)
  target_sources(isokern_kernels PRIVATE io/npz.cpp)
  target_link_libraries(isokern_kernels PUBLIC isokern_zip)
else()
  target_sources(isokern_kernels PRIVATE io/npz_absent.cpp)
endif()
isokern_unity_build(isokern_kernels)
# DLPack's header is private and is not installed, so that a user's own dlpack.h may be of any version.
target_include_directories(isokern_kernels SYSTEM PRIVATE third_party)

# These only record kernels. The sort and the gathers do so once for each element type, so optimising them would cost
# minutes and gain microseconds.
isokern_glob(sources algorithms fft gradients nn products selection shapes sparse)
isokern_add_part(isokern_algorithms OBJECT ${sources})
isokern_unity_build(isokern_algorithms)
target_compile_options(isokern_algorithms PRIVATE -O1)
set_source_files_properties(fft/roots.cpp fft/plan.cpp PROPERTIES COMPILE_OPTIONS -O2)  # they fill long tables
set_source_files_properties(algorithms/sort.cpp algorithms/gather.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_sources(isokern_kernels INTERFACE $<TARGET_OBJECTS:isokern_algorithms>)
