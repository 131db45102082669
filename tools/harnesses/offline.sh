#!/bin/sh
# Runs a command where loopback is the only network, with a private HOME and an
# environment that holds only what `go build` needs. It runs as an ordinary
# user, since Claude Code refuses yolo to root. Linux only.
set -eu
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
unshare --user --map-user=1000 --map-group=1000 --net --keep-caps \
	sh -c 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec setpriv --inh-caps=-all --ambient-caps=-all env -i "$@"' offline \
	HOME="$home" PATH="$PATH" GOCACHE="$(go env GOCACHE)" GOMODCACHE="$(go env GOMODCACHE)" GOPROXY=off "$@"
