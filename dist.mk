# Release files, and the generated command reference.
# GoReleaser is taken from the PATH, else from conda-forge.

GORELEASER_VERSION := 2.11.2
GORELEASER ?= $(or $(shell command -v goreleaser),.tools/goreleaser/bin/goreleaser)

.PHONY: dist test-dist docs

# A snapshot needs no tag and publishes nothing. The version is the one in the source.
dist: web $(GORELEASER)
	$(MAKE) --no-print-directory build
	mkdir -p bin/completions
	for shell in bash zsh fish; do bin/oats completion $$shell >bin/completions/oats.$$shell || exit; done
	tools/dist/notices.sh >bin/NOTICES
	OATS_VERSION=$$(sed -n 's/^var Version = "\(.*\)"/\1/p' internal/version/version.go) $(GORELEASER) release --snapshot --clean

.tools/goreleaser/bin/goreleaser:
	@command -v micromamba >/dev/null || { echo 'make dist needs GoReleaser 2.11 or later. Install it, or micromamba to fetch it.' >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools/goreleaser" --channel conda-forge goreleaser=$(GORELEASER_VERSION)

test-dist: dist
	tools/dist/check.sh

docs:
	go run ./tools/commands >docs/commands.md.new
	mv docs/commands.md.new docs/commands.md
