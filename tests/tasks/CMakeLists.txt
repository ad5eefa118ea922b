tercel_test(tasks answer_test.cc LINK tercel_tasks)
