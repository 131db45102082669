# The web app. It needs Node.js 20.19 or newer, and its tests need Chromium.

WEB_MODULES := web/node_modules/.installed
WEB_CONTRACT := web/src/bus/contract.ts
WEB_BUILT := web/built/app/index.html
WEB_BIN := cd web && node_modules/.bin

.PHONY: web web-if-npm lint-web format-web test-web bench-web screenshots clean-web

web: $(WEB_BUILT)

web-if-npm:
	@if command -v npm >/dev/null && node -e 'process.exit(process.versions.node.localeCompare("20.19", "en", {numeric: true}) < 0 ? 1 : 0)'; \
	then $(MAKE) --no-print-directory web; \
	else echo "Without Node.js 20.19 or newer and npm, this build has no 'oats ui'."; fi

$(WEB_MODULES): web/package-lock.json
	cd web && npm ci --no-audit --no-fund
	touch $@

$(WEB_CONTRACT): $(wildcard pkg/events/*.go tools/webtypes/*.go) internal/ui/wire.go
	go run ./tools/webtypes >$@.new
	mv $@.new $@

$(WEB_BUILT): $(WEB_MODULES) $(WEB_CONTRACT) web/index.html web/vite.config.ts $(shell find web/src -type f)
	$(WEB_BIN)/vite build --logLevel warn

lint-web: $(WEB_MODULES) $(WEB_CONTRACT)
	$(WEB_BIN)/tsc
	$(WEB_BIN)/oxlint
	$(WEB_BIN)/prettier --log-level warn --check .

format-web: $(WEB_MODULES)
	$(WEB_BIN)/prettier --log-level warn --write .

test-web: web build
	cd web && SEED=$(SEED) node_modules/.bin/playwright test --project=journeys $(WEBFLAGS)

bench-web: web build
	$(WEB_BIN)/playwright test --project=bench $(WEBFLAGS)

# Every view, in both themes and at a phone's width, in web/test-results/screenshots.
screenshots: web build
	SCREENSHOTS=1 $(MAKE) test-web WEBFLAGS=views

clean-web:
	rm -rf web/node_modules web/built/app web/test-results $(WEB_CONTRACT)
