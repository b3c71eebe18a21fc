# The public interface, pinned. A break fails the build.
file(GLOB pins CONFIGURE_DEPENDS *names.cpp)
list(FILTER pins EXCLUDE REGEX "/(device|boost)_names.cpp$")
add_library(interface_names OBJECT ${pins})
target_link_libraries(interface_names PRIVATE coll::coll)
# names.cpp covers the headers alone. The others need only declarations, which compile several times as fast.
list(FILTER pins EXCLUDE REGEX "/names.cpp$")
set_source_files_properties(${pins} PROPERTIES COMPILE_DEFINITIONS COLL_SEPARATE_COMPILATION)
target_compile_options(interface_names PRIVATE -Wall -Wextra)
string(REPLACE . , version ${PROJECT_VERSION})
target_compile_definitions(interface_names PRIVATE PACKAGE_VERSION=${version})

add_library(interface_separate OBJECT separate.cpp)
target_link_libraries(interface_separate PRIVATE coll::coll)
target_compile_options(interface_separate PRIVATE -Wall -Wextra)

set(include ${PROJECT_SOURCE_DIR}/include)
set(flags -I${include})
if(TARGET coll::device)
  target_sources(interface_names PRIVATE device_names.cpp)
  target_link_libraries(interface_names PRIVATE coll::device)
  list(APPEND flags -include coll/device.hpp)
endif()
if(TARGET coll::boost)
  target_sources(interface_names PRIVATE boost_names.cpp)
  target_link_libraries(interface_names PRIVATE coll::boost)
  list(APPEND flags -include coll/boost.hpp)
endif()
foreach(folder IN LISTS MPI_CXX_INCLUDE_DIRS CUDAToolkit_INCLUDE_DIRS Boost_INCLUDE_DIRS)
  list(APPEND flags -idirafter${folder})
endforeach()

# Only clang can list what a header declares.
if(COLL_CLANG)
  add_test(NAME interface.complete
           COMMAND ${CMAKE_COMMAND} -DCLANG=${COLL_CLANG} "-DFLAGS=${flags}" -DINCLUDE=${include}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/complete.cmake)
else()
  coll_add_skip(interface.complete "no clang 19 or later was found")
endif()

add_test(NAME interface.layers COMMAND ${CMAKE_COMMAND} -DINCLUDE=${include} -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)
