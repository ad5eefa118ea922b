tercel_test(engine
  graph_cases_test.cc harness.cc ir_test.cc kernels_test.cc passes_test.cc runtime_test.cc
  LINK tercel_engine)
