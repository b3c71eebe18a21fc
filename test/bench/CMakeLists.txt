# The benchmarks are built on request: --target bench.
coll_add_program(coll_bench EXCLUDE_FROM_ALL main.cpp)
coll_add_program(coll_bench_kernels EXCLUDE_FROM_ALL kernels.cpp)
add_custom_target(bench DEPENDS coll_bench coll_bench_kernels)

# The test looks at results and output, never at times, so its build need not be optimized.
coll_add_program(coll_bench_unoptimized main.cpp)
target_compile_options(coll_bench_unoptimized PRIVATE -O0)
target_link_libraries(coll_bench_unoptimized PRIVATE coll::compiled)
# Else clang-tidy would read main.cpp once for each program.
set_target_properties(coll_bench_unoptimized PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

if(TARGET coll::boost)
  foreach(program coll_bench coll_bench_unoptimized)
    target_link_libraries(${program} PRIVATE coll::boost)
    target_compile_definitions(${program} PRIVATE COLL_BENCH_BOOST)
  endforeach()
endif()

add_test(NAME bench COMMAND ${CMAKE_COMMAND} -D PROGRAM=$<TARGET_FILE:coll_bench_unoptimized>
                            "-DLAUNCH=${MPIEXEC_EXECUTABLE};${MPIEXEC_NUMPROC_FLAG};3;${MPIEXEC_PREFLAGS}"
                            -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
set_tests_properties(bench PROPERTIES TIMEOUT 240 PROCESSORS 3 ENVIRONMENT "${coll_launch_environment}")
