tercel_test(base base_test.cc LINK tercel_base)
