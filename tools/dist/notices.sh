#!/bin/sh
# Prints the licences of the Go modules and npm packages that a release binary holds.
set -eu
cd "$(dirname "$0")/../.."

modules=$(for os in linux darwin; do
	GOOS=$os go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/oats
done)
packages=$(cd web && npm ls --omit=dev --all --parseable)

{
	echo "Go $(go env GOROOT)"
	echo "$modules" | sort -u
	echo "$packages" | sed -n 's|.*/node_modules/\(.*\)|\1 &|p' | sort -u
} | while read -r name dir; do
	printf '\n======== %s\n\n' "$name"
	find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
done
