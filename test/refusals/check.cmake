# Passes if case CASE fails to compile, with a short message that matches PATTERN.
execute_process(COMMAND ${COMPILER} ${FLAGS} -fsyntax-only -DCASE=${CASE} ${CMAKE_CURRENT_LIST_DIR}/cases.cpp
                RESULT_VARIABLE failed ERROR_VARIABLE message)
string(REGEX MATCHALL "\n" lines "${message}")
list(LENGTH lines lines)
if(NOT failed)
  message(FATAL_ERROR "it compiles")
elseif(NOT message MATCHES "${PATTERN}")
  message(FATAL_ERROR "the message lacks '${PATTERN}':\n${message}")
elseif(COMPILER_ID STREQUAL GNU AND lines GREATER 20)  # clang lists every overload, whatever is done
  message(FATAL_ERROR "the message has ${lines} lines:\n${message}")
endif()
