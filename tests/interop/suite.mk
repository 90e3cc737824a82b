# Agents and clients in other languages and frameworks. This needs `node` 20 or later, and `npm`.
.PHONY: test-interop

test-interop: $(READY) .tools/a2a-js/.ready .tools/adk/.ready .tools/frameworks/.ready
	$(BIN)/pytest tests/interop/*_suite.py $(ARGS)

.tools/a2a-js/.ready: $(wildcard tests/interop/js/*)
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts && node_modules/.bin/tsc
	touch $@

.tools/adk/.ready: tests/interop/adk.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	touch $@

.tools/frameworks/.ready: tests/interop/frameworks.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $< --editable '.[openai]'
	touch $@
