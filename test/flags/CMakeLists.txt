# One file's flags must not change another's results. The careful file is not optimized, so that it inlines nothing and
# runs the careless one's copies.
coll_add_program(flags careless.cpp careful.cpp)
target_link_libraries(flags PRIVATE coll::compiled)
set_source_files_properties(careless.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffast-math;-march=native")
set_source_files_properties(careful.cpp PROPERTIES COMPILE_OPTIONS "-O0;-ffp-contract=off")
coll_add_run(flags.fast_math 3 COMMAND flags)

list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_headers)
add_test(NAME flags.no_rtti
         COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -fno-rtti -I${PROJECT_SOURCE_DIR}/include ${mpi_headers}
                 -include coll/source.hpp ${CMAKE_CURRENT_SOURCE_DIR}/careless.cpp)
