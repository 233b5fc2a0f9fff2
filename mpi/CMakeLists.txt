isokern_add_part(isokern_mpi SHARED
  blocks.cpp
  box.cpp
  buffer.cpp
  channel.cpp
  communicator.cpp
  decomposition.cpp
  direct.cpp
  environment.cpp
  exchange_plan.cpp
  halo.cpp
  lent_gpu.cpp
  machine.cpp
  messages.cpp
  ranks.cpp
)
add_library(isokern::mpi ALIAS isokern_mpi)
isokern_publish(isokern_mpi)
set_target_properties(isokern_mpi PROPERTIES EXPORT_NAME mpi)
target_include_directories(isokern_mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(isokern_mpi PUBLIC isokern MPI::MPI_CXX PRIVATE ${CMAKE_DL_LIBS})
# MPI's old C++ bindings would be one more library to load.
target_compile_definitions(isokern_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
