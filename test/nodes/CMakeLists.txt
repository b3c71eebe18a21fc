# The cases choose their own settings, and some of them wait for a timeout, so they have few runs.
coll_add_test_program(nodes_test results.cpp mistakes.cpp)
coll_add_run(nodes.5 5 COMMAND nodes_test LABELS suite sanitized)
coll_add_run(nodes.12 12 COMMAND nodes_test --source-file=*results.cpp LABELS suite)
foreach(layout abbbcc abcaba)
  coll_add_run(nodes.${layout} ${layout} COMMAND nodes_test LABELS suite)
endforeach()
