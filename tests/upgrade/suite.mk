# What 0.1 stored, and the programs that its docs showed, on this code. It needs the git history.
.PHONY: test-upgrade
test-upgrade: $(READY)
	$(BIN)/pytest --numprocesses 2 tests/upgrade/*_suite.py $(ARGS)
