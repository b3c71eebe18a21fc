# Reads Markdown. Text is only ever held in quoted strings, since a CMake list would split it at semicolons.

# coll_next_block(<text> <language>): takes the first fenced block of that language, and all before it, off the variable
# <text>. It sets `found`, and if there was a block, `block` to its lines and `before` to what preceded it.
function(coll_next_block text_variable language)
  set(fence "\n```${language}\n")
  string(FIND "${${text_variable}}" "${fence}" start)
  if(start EQUAL -1)
    set(found FALSE PARENT_SCOPE)
    return()
  endif()
  string(LENGTH "${fence}" length)
  math(EXPR start "${start} + ${length}")
  string(SUBSTRING "${${text_variable}}" 0 ${start} before)
  string(SUBSTRING "${${text_variable}}" ${start} -1 rest)
  string(FIND "${rest}" "```" end)
  string(SUBSTRING "${rest}" 0 ${end} block)
  string(SUBSTRING "${rest}" ${end} -1 ${text_variable})
  set(found TRUE)
  return(PROPAGATE ${text_variable} found before block)
endfunction()

# coll_count_lines(<text> <variable>): adds the line ends of <text> to the variable.
function(coll_count_lines text variable)
  string(REGEX REPLACE "[^\n]+" "" ends "${text}")
  string(LENGTH "${ends}" count)
  math(EXPR ${variable} "${${variable}} + ${count}")
  return(PROPAGATE ${variable})
endfunction()
