tercel_test(text text_test.cc LINK tercel_text)
