# Turns the ```cpp blocks of Markdown pages into C++ files. A block is one of three things:
#
# - A program, if it ends with `int main(int argc, char** argv) {...}`. It is run on 2 ranks, and must exit with 0. If a
#   ```console block with `$ mpirun -n RANKS ./NAME` follows it at once, it is NAME.cpp, is run on that many ranks, and
#   must print the rest of that block.
# - Declarations, if a line begins with `template`. Later blocks may use them.
# - Else the body of a function, which sees `comm` and the headers of prelude.hpp. A comment on the line before the block
#   gives it parameters, and is not shown to readers: <!-- given: std::vector<float>& data, int peer -->
#
# A block that includes <coll/device.hpp> or <coll/boost.hpp> is compiled where that target exists, and is never run.
include(${CMAKE_CURRENT_LIST_DIR}/markdown.cmake)

# Appends the program in `block` to `code`, and registers its run. The rest of the page is in `text`.
macro(coll_take_program)
  set(ranks 2)
  set(expected "")
  if(text MATCHES "^```\n+```console\n[^`]*\\$ mpirun -n ([0-9]+) \\./([a-z_]+)\n([^`]*)```")
    set(ranks ${CMAKE_MATCH_1})
    set(place "#line 1 \"${CMAKE_MATCH_2}.cpp\"")
    set(expected ${CMAKE_CURRENT_BINARY_DIR}/${name}.txt)
    file(WRITE ${expected} "${CMAKE_MATCH_3}")
  endif()
  # Only the global main may leave out its return.
  string(REGEX REPLACE "}\n$" "return 0; }\n" block "${block}")
  set(code "namespace ${name} {\n${place}\n${block}}\n")
  if(unit STREQUAL host)
    string(APPEND programs "  if (name == \"${name}\") return ${name}::main(argc, argv);\n")
    add_test(NAME docs.${name} COMMAND ${CMAKE_COMMAND} -DEXPECTED=${expected} -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake --
             ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:samples> ${name})
    set_tests_properties(docs.${name} PROPERTIES TIMEOUT 60 PROCESSORS ${ranks} ENVIRONMENT "${coll_launch_environment}")
  endif()
endmacro()

# coll_extract_samples(<page>...): writes host.cpp, device.cpp and boost.cpp into the build folder.
function(coll_extract_samples)
  foreach(page IN LISTS ARGN)
    file(READ ${page} text)
    cmake_path(GET page STEM stem)
    if(text MATCHES "```(c\\+\\+|cxx|cc|cuda|C\\+\\+|c)\n|[ >]```cpp|```cpp[^\n]")
      message(SEND_ERROR "${page} has a sample that would not be compiled: begin it with a line of just ```cpp")
    endif()
    set(line 1)
    coll_next_block(text cpp)
    while(found)
      coll_count_lines("${before}" line)
      string(MAKE_C_IDENTIFIER ${stem}_line_${line} name)
      set(place "#line ${line} \"${page}\"")
      coll_count_lines("${block}" line)

      set(unit host)
      if(block MATCHES "#include <coll/(device|boost)\\.hpp>")
        set(unit ${CMAKE_MATCH_1})
      endif()
      string(REGEX MATCHALL "#include <[^>]+>" includes "${block}")
      list(APPEND ${unit}_includes ${includes})
      string(REGEX REPLACE "#include <[^>]+>" "" block "${block}")

      if(block MATCHES "int main\\(")
        coll_take_program()
      elseif(block MATCHES "(^|\n)template")
        set(code "${place}\n${block}")
      else()
        set(parameters "")
        if(before MATCHES "<!-- given: ([^!]*) -->\n+```cpp\n$")
          set(parameters "${CMAKE_MATCH_1}")
        endif()
        # Inline, so that it is checked in full but costs no code.
        set(code "${place}\ninline void ${name}(${parameters}) {\n${place}\n${block}}\n")
      endif()
      string(APPEND ${unit}_code "${code}")
      coll_next_block(text cpp)
    endwhile()
  endforeach()

  if(NOT programs)
    message(FATAL_ERROR "found no program in ${ARGN}")
  endif()
  string(APPEND host_code "int main(int argc, char** argv) {\n  const std::string name = argc > 1 ? argv[1] : \"\";\n"
                          "${programs}  return 1;\n}\n")
  foreach(unit host device boost)
    list(JOIN ${unit}_includes "\n" includes)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${unit}.cpp)
    file(WRITE ${source}.new "${includes}\n#include \"prelude.hpp\"\n${${unit}_code}")
    file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
  endforeach()
endfunction()
