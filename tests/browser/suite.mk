# The console's accessibility, its sign-in, its Trace link and its main path in Firefox.
# These need `chromium` and `firefox-esr` on the PATH.
.tools/axe/node_modules/.package-lock.json: tests/browser/package.json tests/browser/package-lock.json
	mkdir -p .tools/axe
	cp $^ .tools/axe/
	npm ci --prefix .tools/axe --ignore-scripts --no-audit --no-fund

.tools/geckodriver/bin/geckodriver:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/geckodriver --channel conda-forge \
		geckodriver=0.37.1

.PHONY: test-console
test-console: $(READY) .tools/axe/node_modules/.package-lock.json .tools/geckodriver/bin/geckodriver \
		.tools/oidc/node_modules/.package-lock.json .tools/jaeger/bin/jaeger-all-in-one
	$(BIN)/pytest tests/browser/*_suite.py
