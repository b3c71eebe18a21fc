# How this project's own programs are built and launched.

# coll_add_program(<name> <source>...): an executable at plain -O2, with warnings on.
function(coll_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE coll::coll)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O2 -Wall -Wextra>)
endfunction()

# Any number of ranks may run on this machine's cores, as root too, and they talk through shared memory only.
set(coll_launch_environment
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader UCX_TLS=self,sm
    FI_PROVIDER=shm)
# Tests of timeouts leave long sends behind, on which the registration cache of Debian 13's UCX aborts as MPI ends.
list(APPEND coll_launch_environment UCX_RCACHE_ENABLE=n)

# coll_add_run(<test> <ranks> COMMAND <target> <argument>... [ENVIRONMENT <name=value>...] [LABELS <label>...])
# <ranks> is a number, or a layout for the script on_nodes. A run that exits with 77 is reported as skipped.
function(coll_add_run test ranks)
  cmake_parse_arguments(PARSE_ARGV 2 run "" "" "COMMAND;ENVIRONMENT;LABELS")
  list(POP_FRONT run_COMMAND target)
  set(launch ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks})
  if(ranks MATCHES "^[a-z]+$")
    set(launch ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/on_nodes ${MPIEXEC_EXECUTABLE} ${ranks})
    string(LENGTH ${ranks} ranks)
  endif()
  add_test(NAME ${test} COMMAND ${launch} ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${target}> ${run_COMMAND})
  set_tests_properties(${test} PROPERTIES TIMEOUT 240 PROCESSORS ${ranks} SKIP_RETURN_CODE 77 LABELS "${run_LABELS}"
                                          ENVIRONMENT "${coll_launch_environment};${run_ENVIRONMENT}")
endfunction()

# A second compiler for some tests. Older ones than 19 cannot compile coll.
function(coll_is_recent_clang result program)
  execute_process(COMMAND ${program} -dumpversion OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT version VERSION_GREATER_EQUAL 19)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(COLL_CLANG NAMES clang++-19 clang++ VALIDATOR coll_is_recent_clang)
