package test

import "testing"

func TestAWholeJobDefinitionGoesToAServer(t *testing.T) {
	p := newPair(t)
	p.remote("schedule", "add", "look", "--spec-json", `{"cron": "0 7 1 1 *", "tz": "UTC", "kind": "command", "argv": ["oats", "status"]}`)
	p.contains(p.server.oats("schedule", "list"), "look")
	p.untouched()
}
