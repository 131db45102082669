package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	if strings.ReplaceAll(string(page), "\r\n", "\n") != reference() {
		t.Error("docs/commands.md differs from the help of the commands; run `make docs`")
	}
}
