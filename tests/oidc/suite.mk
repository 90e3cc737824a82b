# Tokens from a real OpenID provider. Other suites that sign in can depend on $(OIDC_PROVIDER).
OIDC_PROVIDER := .tools/oidc/node_modules/.package-lock.json

.tools/oidc/node_modules/.package-lock.json: tests/oidc/package.json tests/oidc/package-lock.json
	mkdir -p .tools/oidc
	cp $^ .tools/oidc/
	npm ci --prefix .tools/oidc --ignore-scripts --no-audit --no-fund

.PHONY: test-oidc
test-oidc: $(READY) $(OIDC_PROVIDER)
	$(BIN)/pytest tests/oidc/*_suite.py
