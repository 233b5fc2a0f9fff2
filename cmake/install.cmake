include(CMakePackageConfigHelpers)

set(isokern_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/isokern)
install(TARGETS isokern EXPORT isokern)
install(DIRECTORY core/include/isokern kernels/include/isokern TYPE INCLUDE)
install(EXPORT isokern NAMESPACE isokern:: FILE isokern-targets.cmake DESTINATION ${isokern_package_dir})
install(FILES cmake/isokern-config.cmake cmake/bundles.cmake DESTINATION ${isokern_package_dir})
write_basic_package_version_file(isokern-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/isokern-config-version.cmake DESTINATION ${isokern_package_dir})

# Paths are relative to the file that holds them, so that the installed tree can be moved.
file(RELATIVE_PATH isokern_pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/isokern.pc.in isokern.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/isokern.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET isokern_cli)
  install(TARGETS isokern_cli EXPORT isokern)
endif()
