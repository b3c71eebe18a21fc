# Runs the benchmark briefly. It checks its contestants' results itself; this checks its output and its refusals.

function(expect code pattern)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE result OUTPUT_VARIABLE out ERROR_VARIABLE err)
  if(NOT result EQUAL code OR NOT "${out}${err}" MATCHES "${pattern}")
    message(FATAL_ERROR "${ARGN}\nshould exit with ${code} and print '${pattern}', but gave ${result}:\n${out}${err}")
  endif()
  set(out "${out}" PARENT_SCOPE)
endfunction()

expect(0 "--sizes LIST" ${PROGRAM} --help)
string(REGEX REPLACE ".*\ncollectives:" "\ncollectives:" groups "${out}")
string(REGEX MATCHALL "\n  [a-z0-9_ ]+" lines "${groups}")
string(REGEX MATCHALL "[a-z0-9_]+" operations "${lines}")
# Unoptimized, these take seconds.
list(REMOVE_ITEM operations perceptron training heat)

set(briefly --rounds 1 --milliseconds 1)
expect(0 "\\[1/[0-9]+\\] barrier" ${LAUNCH} ${PROGRAM} ${operations} --ranks 2..3 --sizes 1200 ${briefly} --csv -)
string(REGEX MATCHALL "[^\n]+" lines "${out}")
list(POP_FRONT lines header)
set(number "[0-9][0-9.e+-]*")
list(FILTER lines EXCLUDE REGEX "^[^,]+,(node|mpi),1x[23],[^,]+,[^,]*,[23],[0-9]+,[^,]+,(${number},${number},|,,[0-9]+)$")
if(lines OR NOT header STREQUAL "library,path,layout,operation,variant,ranks,bytes,contestant,seconds,ratio,peak_bytes")
  message(FATAL_ERROR "malformed CSV:\n${header}\n${lines}")
endif()
foreach(operation IN LISTS operations ITEMS allreduce)
  if(NOT out MATCHES ",${operation},[^,]*,2,[0-9]+,coll,.*,${operation},[^,]*,3,[0-9]+,coll,")
    message(FATAL_ERROR "the CSV lacks ${operation}:\n${out}")
  endif()
endforeach()

expect(0 "allreduce +1 KiB .* MPI +[0-9.]+x.*allreduce +1 GiB +skipped.*geometric mean"
       ${LAUNCH} ${PROGRAM} allreduce --sizes=8,1k,1G --memory 1M ${briefly})

expect(0 "two_level,2\\+1,broadcast,,3,65536,MPI \\+ barrier,[^\n]*\n[^\n]*,131072,coll,"
       ${CMAKE_COMMAND} -E env COLL_RANKS_PER_NODE=2 ${LAUNCH} ${PROGRAM} broadcast --sizes 64K,128K ${briefly} --csv -)

expect(0 "\nCOLL_TUNING=allreduce:[a-z_]+@0/2,.*alltoall:[a-z]+@0/3" ${LAUNCH} ${PROGRAM} --ranks 3,2 --sizes 8,8K --tune
       ${briefly})
string(REGEX MATCH "COLL_TUNING=[^\n]*" tuning "${out}")
expect(0 "allreduce +8 KiB" ${CMAKE_COMMAND} -E env ${tuning} ${LAUNCH} ${PROGRAM} allreduce --sizes 8K ${briefly})

expect(2 "--tune needs two or more ranks" ${PROGRAM} --tune)
expect(2 "no operation or group 'alreduce'" ${PROGRAM} alreduce)
expect(2 "no option --size;" ${PROGRAM} --size 8)
expect(2 "--sizes: '1.5K' is not a whole number" ${PROGRAM} --sizes 8,1.5K)
expect(2 "--ranks: '2' is not a whole number from 1 to 1;" ${PROGRAM} --ranks 2)
expect(2 "--csv: cannot write" ${PROGRAM} --csv ${PROGRAM}/below/a/file)
