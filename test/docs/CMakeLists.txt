# The manual's samples are compiled from the Markdown itself. Its CMake and shell samples are tested in ../package.
include(extract.cmake)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
coll_extract_samples(${pages})

add_library(sample_settings INTERFACE)
target_link_libraries(sample_settings INTERFACE coll::compiled)
target_include_directories(sample_settings INTERFACE .)
# A sample names results that it does not go on to use.
target_compile_options(sample_settings INTERFACE -O0 -Wall -Wextra -Werror -Wno-unused-variable
                                                 -Wno-unused-but-set-variable)

add_executable(samples ${CMAKE_CURRENT_BINARY_DIR}/host.cpp)
target_link_libraries(samples PRIVATE sample_settings)

foreach(adapter boost device)
  if(TARGET coll::${adapter})
    add_library(${adapter}_samples OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${adapter}.cpp)
    target_link_libraries(${adapter}_samples PRIVATE sample_settings coll::${adapter})
  else()
    coll_add_skip(docs.${adapter}_samples "coll::${adapter} is off")
  endif()
endforeach()
if(TARGET device_samples)
  coll_use_cpu_device(device_samples)
endif()

add_test(NAME docs.links COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/links.cmake)
