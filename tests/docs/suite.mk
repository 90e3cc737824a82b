# Compose only validates the tutorial's stacks here, so this needs no container engine.
.PHONY: test-tutorial
test-tutorial: $(READY) .tools/compose/bin/kubectl
	$(BIN)/pytest tests/docs/tutorial_suite.py
