#!/bin/sh
# Installs the pinned harnesses into the folder $1,
# with the Node that is on the PATH if it is new enough, else conda-forge's.
set -eu
mkdir -p "$1"
cp "$(dirname "$0")/package.json" "$(dirname "$0")/package-lock.json" "$1"
cd "$1"
if [ ! -x node/bin/node ] && ! node -e 'process.exit(parseInt(process.versions.node) < 24 ? 1 : 0)' 2>/dev/null; then
	command -v micromamba >/dev/null || {
		echo 'The harnesses need Node 24 or later. Install it, or micromamba to fetch it.' >&2
		exit 1
	}
	micromamba create --quiet --yes --prefix "$PWD/node" --channel conda-forge nodejs=24.16
fi
PATH="$PWD/node/bin:$PATH"
# Only these two need their install scripts, which put their own binaries in place.
npm ci --ignore-scripts --no-audit --no-fund
npm rebuild bun @anthropic-ai/claude-code
ln -sf "$(node -p process.execPath)" node_modules/.bin/node
