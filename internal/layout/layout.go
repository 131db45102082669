// Package layout names the files and directories of a workspace.
package layout

import (
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/git"
)

// Names in a workspace.
const (
	Config      = "oats-config.yaml"
	Lock        = "oats-lock.json"
	Agents      = "agents"
	LocalAgents = "local-agents"
	TmpAgents   = "tmp-agents"
)

// Names in an agent directory, a soul and a home.
const (
	Soul         = "soul"
	Instances    = "instances"
	SoulFile     = "soul.yaml"
	Instructions = "AGENTS.md"
	ClaudeLink   = "CLAUDE.md"
	Skills       = ".agents/skills"
	Work         = "work"
	Task         = "TASK.md"
	Record       = "instance.json"
	Quarantine   = ".oats-rollback-incomplete.json"
	Bin          = ".oats/bin"
)

// Workspace returns the directory that holds a root.
func Workspace(root string) string { return filepath.Dir(root) }

// Local returns where a root's local souls go.
func Local(root string) string { return filepath.Join(Workspace(root), LocalAgents) }

// LastingPath splits a PATH, and leaves out each instance's [Bin], which goes away with its home.
func LastingPath(path string) []string {
	return slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return strings.HasSuffix(dir, "/"+Bin) })
}

// Hide keeps the homes below an agent directory, or all of it if it is local,
// out of `git status`.
func Hide(agentDir string) error {
	parent := filepath.Dir(agentDir)
	if name := filepath.Base(parent); name == LocalAgents || name == TmpAgents {
		return git.Exclude(filepath.Dir(parent), name+"/")
	}
	return git.Exclude(parent, "*/"+Instances+"/")
}
