# The shared-memory protocols, with threads for ranks.

find_package(Threads REQUIRED)

function(add_protocol_test name)
  coll_add_program(protocol_${name} ${ARGN})
  target_include_directories(protocol_${name} PRIVATE ..)
  target_link_libraries(protocol_${name} PRIVATE Threads::Threads)
  # ThreadSanitizer cannot start under the widest address randomization, which some containers do not let us turn off.
  add_test(NAME protocol.${name} COMMAND sh -c "setarch -R true || exec $0; exec setarch -R $0"
                                         $<TARGET_FILE:protocol_${name}>)
  set_tests_properties(protocol.${name} PROPERTIES TIMEOUT 240 PROCESSORS 2 ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
endfunction()

add_protocol_test(races races.cpp)
target_link_libraries(protocol_races PRIVATE doctest::doctest)
target_compile_options(protocol_races PRIVATE -O0 -g1 -fsanitize=thread)
target_link_options(protocol_races PRIVATE -fsanitize=thread)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_protocol_test(growth growth.cpp trace.cpp)
  set_source_files_properties(growth.cpp PROPERTIES COMPILE_OPTIONS
                              "-O1;-fsanitize=kernel-address;--param=asan-instrumentation-with-call-threshold=0")
  target_link_options(protocol_growth PRIVATE LINKER:--wrap=memcpy)
else()
  coll_add_skip(protocol.growth "it traces memory through g++")
endif()
