tercel_test(metrics squad_test.cc LINK tercel_metrics)
