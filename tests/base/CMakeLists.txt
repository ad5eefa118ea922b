tercel_test(base base_test.cc LINK tercel_base)
tercel_test(user_text user_text_test.cc LINK tercel_base)
