.PHONY: test-schedules
test-schedules: $(READY)
	$(BIN)/pytest --quiet tests/schedules/replicas_suite.py
