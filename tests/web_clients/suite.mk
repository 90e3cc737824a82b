# The real AG-UI and AI SDK clients, and the example's chat page. The page needs `chromium`.
WEB_CLIENTS := .tools/web-clients/node_modules/.package-lock.json

$(WEB_CLIENTS): tests/web_clients/package.json tests/web_clients/package-lock.json
	mkdir -p .tools/web-clients
	cp $^ .tools/web-clients/
	npm ci --prefix .tools/web-clients --ignore-scripts --no-audit --no-fund

.PHONY: test-web-chat
test-web-chat: $(READY) $(WEB_CLIENTS) .tools/oidc/node_modules/.package-lock.json
	$(BIN)/pytest tests/web_clients/*_suite.py
