tercel_test(hub hub_test.cc LINK tercel_hub)
