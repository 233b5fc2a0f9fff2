# Every path in the installed tree is relative to the file that holds it, so that the tree can be moved.
include(CMakePackageConfigHelpers)

set(isokern_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/isokern)
set(isokern_doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc)
file(RELATIVE_PATH isokern_pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# isokern_install_library(<target> <name of its package> <folder of headers>...)
function(isokern_install_library target name)
  # The folder isokern is where the tarball has the libraries that it brings along.
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/isokern)
  install(FILES LICENSE NOTICE DESTINATION ${isokern_doc_dir}/${name} COMPONENT ${target})
  install(FILES NOTICE RENAME copyright DESTINATION ${isokern_doc_dir}/${name} COMPONENT ${target})  # Debian's name
  if(NOT ISOKERN_INSTALL)
    install(TARGETS ${target} LIBRARY COMPONENT ${target} NAMELINK_SKIP)
    return()
  endif()
  if(SKBUILD)
    # A wheel holds no symbolic link, so a linker script leads from the plain name to the library.
    install(TARGETS ${target} EXPORT ${name} LIBRARY COMPONENT ${target} NAMELINK_SKIP)
    file(GENERATE OUTPUT wheel/lib${target}.so CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:${target}>)\n")
    install(FILES ${PROJECT_BINARY_DIR}/wheel/lib${target}.so TYPE LIB COMPONENT ${target})
  else()
    install(TARGETS ${target} EXPORT ${name} COMPONENT ${target})
  endif()
  install(DIRECTORY ${ARGN} TYPE INCLUDE COMPONENT ${target})
  install(EXPORT ${name} NAMESPACE isokern:: FILE ${name}-targets.cmake DESTINATION ${isokern_package_dir} COMPONENT ${target})
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${target})
endfunction()

isokern_install_library(isokern isokern core/include/isokern kernels/include/isokern)
install(TARGETS isokern_llvm DESTINATION ${CMAKE_INSTALL_LIBDIR}/isokern COMPONENT isokern)
if(TARGET isokern_mpi)
  isokern_install_library(isokern_mpi isokern-mpi mpi/include/isokern)
endif()
if(TARGET isokern_cli)
  set_property(TARGET isokern_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${isokern_bin_to_lib}/isokern)
  install(TARGETS isokern_cli EXPORT isokern COMPONENT isokern)
endif()

if(ISOKERN_INSTALL)
  # A project that asks for an older version still builds.
  write_basic_package_version_file(isokern-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES cmake/isokern-config.cmake ${PROJECT_BINARY_DIR}/isokern-config-version.cmake cmake/bundles.cmake
          DESTINATION ${isokern_package_dir} COMPONENT isokern)
  install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION ${isokern_doc_dir}/isokern COMPONENT isokern)
  install(DIRECTORY docs examples DESTINATION ${isokern_doc_dir}/isokern COMPONENT isokern)
  install(DIRECTORY conformance/reproducers DESTINATION ${isokern_doc_dir}/isokern/conformance COMPONENT isokern)
endif()
