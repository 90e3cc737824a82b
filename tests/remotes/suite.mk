# The example projects, each in a venv of its own. `make test-containers` runs them as stacks.
.PHONY: test-projects
test-projects: $(READY) .tools/jaeger/bin/jaeger-all-in-one .tools/containers/wheels
	$(BIN)/pytest tests/remotes/projects_suite.py
