# Run by hand. WAITING_RUNS=5000 makes it smaller.
.PHONY: scale-waits
scale-waits: $(READY)
	$(BIN)/pytest --quiet --capture=no tests/waits/scale_suite.py
