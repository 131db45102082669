# Go fetches the modules itself, so these need only go, git and make.

PREFIX ?= $(HOME)/.local
SEED ?= 1
KILLS ?= 500
LINTER := .tools/golangci-lint
LINTER_VERSION := v2.15.0

.PHONY: build install demo test chaos lint bench clean

build: web-if-npm
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o bin/oats ./cmd/oats

# A rename, so that a running daemon and its agents keep their binary.
install: build
	mkdir -p "$(PREFIX)/bin"
	cp bin/oats "$(PREFIX)/bin/.oats.new"
	mv -f "$(PREFIX)/bin/.oats.new" "$(PREFIX)/bin/oats"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo "Add $(PREFIX)/bin to your PATH." ;; esac

demo: build
	go run ./tools/demo -oats bin/oats

# The journeys build their own binary, which the test cache knows nothing of.
test:
	RAPID_SEED=$(SEED) RAPID_NOFAILFILE=true go test -count=1 -timeout 30m $(TESTFLAGS) work

chaos:
	go test ./test -count=1 -timeout 60m -v -run '^TestChaos$$' -chaos.kills $(KILLS) -chaos.seed $(SEED)

lint: $(LINTER) lint-ts lint-web
	go vet work
	go vet -tags crashpoints ./cmd/oats
	GOOS=darwin go build ./...
	GOOS=darwin go vet work
	$(LINTER) run ./... ./examples/...

$(LINTER):
	GOBIN="$(CURDIR)/.tools" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

bench: build
	go run ./tools/bench -oats bin/oats $(BENCHFLAGS)

include harness.mk web.mk dist.mk

clean: clean-web
	rm -rf bin dist .tools
