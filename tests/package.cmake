# Installs the build, moves it, and builds an example against it with CMake and with pkg-config.
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)
set(work ${BUILD}/package-test)
set(prefix ${work}/moved)
set(run ${CMAKE_COMMAND} -E env ISOKERN_DEVICE=cpu)

file(REMOVE_RECURSE ${work})
expect(0 "" ${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/installed)
file(RENAME ${work}/installed ${prefix})
expect(0 "reference" ${prefix}/bin/isokern devices)

expect(0 "" ${CMAKE_COMMAND} -S ${ROOT}/tests/package -B ${work}/consumer -DCMAKE_PREFIX_PATH=${prefix}
       -DCMAKE_CXX_COMPILER=${CXX})
expect(0 "" ${CMAKE_COMMAND} --build ${work}/consumer)
expect(0 "12 34 23 45" ${run} ${work}/consumer/saxpy)
expect(0 "12 34 23 45" ${run} ISOKERN_JIT=off PATH=/absent ${work}/consumer/saxpy_precompiled)

expect(0 "-lisokern" ${CMAKE_COMMAND} -E env PKG_CONFIG_PATH=${prefix}/${LIBDIR}/pkgconfig pkg-config --cflags --libs isokern)
separate_arguments(flags UNIX_COMMAND "${output}")
expect(0 "" ${CXX} -std=c++20 ${ROOT}/examples/saxpy.cpp ${flags} -Wl,-rpath,${prefix}/${LIBDIR} -o ${work}/saxpy)
expect(0 "12 34 23 45" ${run} ${work}/saxpy)
