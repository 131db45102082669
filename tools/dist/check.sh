#!/bin/sh
# Checks what `make dist` built. Then it runs job.sh with oats installed outside
# the checkout: from the .deb, from an archive, and from a clone of this
# repository's HEAD. Root runs the job as nobody. It changes nothing on the machine. Linux only.
set -eu
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
umask 022
cp tools/dist/job.sh "$scratch"
arch=$(go env GOHOSTARCH)

fail() {
	echo "check.sh: $*" >&2
	exit 1
}

# Runs the job with the oats in the folder $1.
job() {
	bin=$1 home=$(mktemp -d "$scratch/home.XXX")
	shift
	set -- env -i HOME="$home" PATH="$bin:$(dirname "$(command -v git)"):/usr/bin:/bin" sh "$scratch/job.sh" "$@"
	if [ "$(id -u)" = 0 ]; then
		chown 65534:65534 "$home"
		set -- setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
	fi
	(cd / && "$@") >"$scratch/log" 2>&1 || fail "the job failed with $bin/oats:
$(cat "$scratch/log")"
	echo "ok  the main job, with ${bin#"$scratch"/}/oats"
}

(cd dist && sha256sum --check --quiet checksums.txt)
for target in linux_amd64 linux_arm64 darwin_amd64 darwin_arm64; do
	grep -q "_$target.tar.gz" dist/checksums.txt || fail "the archive for $target has no checksum"
	mkdir "$scratch/$target"
	tar -xzf dist/oats_*_$target.tar.gz -C "$scratch/$target" --strip-components 1
	built=$(go version -m "$scratch/$target/oats")
	[ "$(echo "$built" | grep -cE "GOOS=${target%_*}$|GOARCH=${target#*_}$")" = 2 ] || fail "the archive for $target holds another binary"
	for file in completions/oats.bash completions/oats.zsh completions/oats.fish docs/commands.md LICENSE NOTICES; do
		[ -s "$scratch/$target/$file" ] || fail "the archive for $target lacks $file"
	done
done
echo 'ok  four archives and their checksums'

dpkg-deb --extract dist/oats_*_"$arch".deb "$scratch/deb"
bash -c '. "$0" && complete -p oats' "$scratch/deb/usr/share/bash-completion/completions/oats" >/dev/null
job "$scratch/deb/usr/bin" --ui
job "$scratch/linux_$arch" --ui

git -c advice.detachedHead=false clone --quiet "file://$PWD" "$scratch/source"
make -C "$scratch/source" install PREFIX="$scratch/clone" >"$scratch/log" 2>&1 || fail "make install failed in a clone:
$(cat "$scratch/log")"
rm -rf "$scratch/source"
job "$scratch/clone/bin"
