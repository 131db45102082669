#!/bin/sh
# The main job, as a new user does it: init, spawn, commit, status, and a retire that saves work.
# It needs an empty HOME, and the oats to try on the PATH.
set -eu

fail() {
	echo "$(command -v oats): $*" >&2
	exit 1
}

# Runs a command until its output has a text.
await() {
	text=$1
	shift
	for _ in $(seq 600); do
		if "$@" 2>&1 | grep -qF -- "$text"; then return; fi
		sleep 0.1
	done
	fail "\`$*\` never printed $text"
}

[ "$(id -u)" != 0 ] || fail "this is to run as an unprivileged user"
cd "$HOME"
trap 'oats retire dev-first --force >/dev/null 2>&1 || :; oats daemon stop >/dev/null' EXIT
git config --global user.name Test
git config --global user.email test@oats.example

# A stand-in for pi, which commits one file and leaves another unsaved.
mkdir bin
cat >bin/pi <<'END'
#!/bin/sh
cd work && echo done >committed && git add committed && git commit -qm 'First work' && echo half >draft && oats instance idle
exec sleep 600
END
chmod +x bin/pi
PATH=$HOME/bin:$PATH

git init -q -b main project
cd project
oats init
oats create dev --work worktree
git add -A
git commit -qm 'Add a soul'
oats spawn dev --purpose first --task 'Do the first work.'
await 'First work' oats events --type instance.committed
await idle oats status
oats retire dev-first

[ ! -e agents/dev/instances/dev-first ] || fail "the home is still there"
[ "$(git show agents/dev-first:committed)" = done ] || fail "the commit is not on its branch"
[ "$(find "$HOME/.oats/recoveries" -name draft -exec cat {} +)" = half ] || fail "the unsaved file is in no recovery"

if [ "${1-}" = --ui ]; then
	oats ui --no-open >"$HOME/ui" 2>&1 &
	ui=$!
	(await http://127.0.0.1 cat "$HOME/ui") || status=$?
	kill "$ui" || cat "$HOME/ui"
	exit "${status-0}"
fi
