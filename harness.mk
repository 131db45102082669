# The real harnesses, and the checks of the bridge that pi and omp load.
# Both install what they need below .tools, once for each lock file.

HARNESSES := .tools/harnesses
TS_TOOLS := .tools/lint-ts

.PHONY: test-harness lint-ts

# The modules are fetched first, since the tests have no network.
test-harness: $(HARNESSES)/installed
	go list -deps -test ./test ./cmd/oats >/dev/null
	tools/harnesses/offline.sh go test ./test -count=1 -timeout 30m -run '^TestReal' $(TESTFLAGS) -harnesses "$(CURDIR)/$(HARNESSES)"

$(HARNESSES)/installed: tools/harnesses/package-lock.json
	tools/harnesses/install.sh $(HARNESSES)
	touch $@

lint-ts: $(TS_TOOLS)/installed
	$(TS_TOOLS)/node_modules/.bin/tsc --project tools/lint-ts
	$(TS_TOOLS)/node_modules/.bin/oxlint --deny correctness --deny suspicious --deny perf services/sessions/harness/assets

$(TS_TOOLS)/installed: tools/lint-ts/package-lock.json
	mkdir -p $(TS_TOOLS)
	cp tools/lint-ts/package.json $< $(TS_TOOLS)
	cd $(TS_TOOLS) && npm ci --ignore-scripts --no-audit --no-fund
	touch $@
