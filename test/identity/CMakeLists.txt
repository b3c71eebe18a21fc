# Each test compares the ids that two builds of table.cpp print. The second one spells its types otherwise.
foreach(program identity_table identity_respelled)
  coll_add_program(${program} table.cpp)
endforeach()
target_compile_definitions(identity_respelled PRIVATE RESPELLED)

function(compare_ids test other)
  add_test(NAME identity.${test} COMMAND sh -c "\"$0\" >${test}.txt && \"$1\" | diff ${test}.txt -"
                                         $<TARGET_FILE:identity_table> ${other})
endfunction()
compare_ids(respelled $<TARGET_FILE:identity_respelled>)

# compare_compiler(<name> <program> <flag>...): the second build is by that compiler.
function(compare_compiler name program)
  if(NOT program)
    coll_add_skip(identity.${name} "no ${name}")
    return()
  endif()
  set(output ${CMAKE_CURRENT_BINARY_DIR}/identity_${name}_table)
  set(folders $<TARGET_PROPERTY:identity_table,INCLUDE_DIRECTORIES>)
  set(macros $<TARGET_PROPERTY:identity_respelled,COMPILE_DEFINITIONS>)
  # Depending on the first build stands for depending on the headers. The table calls no MPI, so none is linked.
  add_custom_command(OUTPUT ${output} DEPENDS table.cpp identity_table COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ${program} -std=c++20 ${ARGN} "-I$<JOIN:${folders},;-I>" "-D$<JOIN:${macros},;-D>"
            ${CMAKE_CURRENT_SOURCE_DIR}/table.cpp -o ${output})
  add_custom_target(identity_${name} ALL DEPENDS ${output})
  compare_ids(${name} ${output})
endfunction()
compare_compiler(clang "${COLL_CLANG}" -fno-rtti)
compare_compiler(nvcc "${CMAKE_CUDA_COMPILER}" -x cu)
