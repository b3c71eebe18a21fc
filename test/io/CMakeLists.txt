coll_add_suite(io SOURCES files.cpp RANKS 1 3 4 NODES aabab PORTABILITY)
target_compile_definitions(io_test PRIVATE FORMAT_1="${CMAKE_CURRENT_SOURCE_DIR}/format_1.npy")
coll_add_device_suite(device_io SOURCES device.cpp RANKS 2)

# Jobs that with_numpy.py and the script accident launch.
coll_add_program(io_jobs jobs.cpp)
target_compile_options(io_jobs PRIVATE -O0)
target_link_libraries(io_jobs PRIVATE coll::compiled)
add_dependencies(suites io_jobs)
add_dependencies(portability_tests io_jobs)

# add_io_job(<test> <labels> <command>...): the command is also given the program, and the launcher up to its ranks.
function(add_io_job test labels)
  add_test(NAME io.${test} COMMAND ${ARGN} $<TARGET_FILE:io_jobs> ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
  # Once MPI has ended, its leaks cannot be told from any others.
  set_tests_properties(io.${test} PROPERTIES TIMEOUT 240 PROCESSORS 3 SKIP_RETURN_CODE 77 LABELS "${labels}"
                                             ENVIRONMENT "${coll_launch_environment};ASAN_OPTIONS=detect_leaks=0")
endfunction()

# The first python3 on the PATH may not be the one that has NumPy.
function(coll_has_numpy result program)
  execute_process(COMMAND ${program} -c "import numpy" RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(COLL_NUMPY_PYTHON python3 VALIDATOR coll_has_numpy)
if(COLL_NUMPY_PYTHON)
  add_io_job(numpy "suite;portability;sanitized" ${COLL_NUMPY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/with_numpy.py)
else()
  coll_add_skip(io.numpy "no python3 with NumPy was found; install python3-numpy")
endif()

foreach(accident crash full_disk)
  add_io_job(${accident} "suite;portability" ${CMAKE_CURRENT_SOURCE_DIR}/accident ${accident})
endforeach()

# It writes 4.5 GiB into the build folder.
if(COLL_LARGE_TESTS)
  coll_add_run(io.large 2 COMMAND io_jobs large ${CMAKE_CURRENT_BINARY_DIR}/large.npy LABELS large)
  set_tests_properties(io.large PROPERTIES TIMEOUT 900)
endif()
