#!/bin/sh
set -eu
notes="${OATS_INSTANCE_HOME:-.}/MEMORY.md"

# Standard input as a JSON string.
quote() {
	tr -d '\000-\010\013-\037' | sed 's/[\\"]/\\&/g' | awk '{ gsub(/\t/, "\\t"); printf "%s%s", (NR > 1 ? "\\n" : "\""), $0 } END { printf (NR ? "\"" : "\"\"") }'
}

answer() { printf '{"schemaVersion":1,"ok":true,"result":%s}\n' "$1"; }

case $1 in
start)
	: >"$notes"
	echo '{"brief":"Your notes go to MEMORY.md."}'
	;;
note)
	shift
	printf -- '- %s\n' "$*" >>"$notes"
	;;
show)
	answer "{\"documents\":[{\"label\":\"Memory\",\"kind\":\"markdown\",\"path\":$(printf %s "$notes" | quote),\"text\":$(quote <"$notes")}]}"
	;;
harvest)
	count=$(($(wc -l <"$notes")))
	cat "$notes" >>"$OATS_SOUL/MEMORY.md"
	case $OATS_SETTINGS in *'"after-harvest":"clear"'*) : >"$notes" ;; esac
	"$OATS_CLI_BIN" emit harvested --data "{\"notes\":$count}"
	answer "{\"notes\":$count}"
	;;
esac
