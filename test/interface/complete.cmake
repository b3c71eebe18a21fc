# Passes if every name of namespace coll that the headers declare, and every macro, is used in this folder.
cmake_minimum_required(VERSION 3.25)

# The names are those that an editor would be offered.
foreach(space coll coll::op)
  file(WRITE completion.cpp "#include <coll/coll.hpp>\nvoid use() {\n${space}::\n")
  execute_process(COMMAND ${CLANG} -std=c++20 -fsyntax-only ${FLAGS} -Xclang -code-completion-at=completion.cpp:4:1
                          completion.cpp OUTPUT_VARIABLE offered COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "COMPLETION: [A-Za-z0-9_]+" offered "${offered}")
  list(TRANSFORM offered REPLACE "COMPLETION: " "${space}::")
  list(APPEND names ${offered})
endforeach()
list(REMOVE_DUPLICATES names)
list(REMOVE_ITEM names coll::detail coll::op coll::operator coll::cuda_backend)
if(NOT "coll::allreduce" IN_LIST names OR NOT "coll::op::sum" IN_LIST names)
  message(FATAL_ERROR "clang listed no names")
endif()

file(GLOB_RECURSE headers ${INCLUDE}/*pp)
foreach(header IN LISTS headers)
  file(STRINGS ${header} macros REGEX "^#define ")
  list(TRANSFORM macros REPLACE "^#define ([A-Za-z0-9_]+).*" "\\1")
  # MPI's two are restored after its header.
  list(FILTER macros EXCLUDE REGEX "^COLL_DETAIL_|_SKIP_MPICXX$")
  list(APPEND names ${macros})
endforeach()

file(GLOB sources ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
foreach(source IN LISTS sources)
  file(READ ${source} text)
  string(REGEX MATCHALL "coll::(op::)?[A-Za-z0-9_]+|COLL_[A-Z_]+" used "${text}")
  list(REMOVE_ITEM names ${used})
endforeach()
if(names)
  message(FATAL_ERROR "These are public and not pinned. Pin them, or move them to coll::detail: ${names}")
endif()
