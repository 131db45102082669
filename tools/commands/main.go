// Command commands prints docs/commands.md, from the command line's own help.
package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"oats.example/oats/internal/cli"
)

func main() { fmt.Print(reference()) }

const opening = `# Command reference

This page is made from the help of each command by ` + "`make docs`" + `. Capabilities add commands of their own, such as those in [bundled.md](bundled.md).

These flags go with any command:
`

func reference() string {
	root := cli.Tree()
	var index, body strings.Builder
	index.WriteString(opening + flags(root.PersistentFlags()) + "\n| Group | Commands |\n|-|-|\n")
	for _, group := range append(root.Groups(), &cobra.Group{Title: "Other"}) {
		title := strings.TrimSuffix(group.Title, ":")
		fmt.Fprintf(&body, "\n## %s\n", title)
		var links []string
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
				links = append(links, fmt.Sprintf("[%s](#oats-%[1]s)", cmd.Name()))
				body.WriteString(section(cmd))
			}
		}
		fmt.Fprintf(&index, "| %s | %s |\n", title, strings.Join(links, ", "))
	}
	return index.String() + body.String()
}

// section describes a command, and then those below it.
func section(cmd *cobra.Command) string {
	text := fmt.Sprintf("\n### %s\n\n", cmd.CommandPath())
	switch {
	case cmd.Name() == "completion":
		return text + "Print the completion script for `bash`, `zsh`, `fish` or `powershell`. See [install.md](install.md#completions).\n"
	case cmd.HasAvailableSubCommands():
		text += prose(cmd) + "\n"
	default:
		text += fmt.Sprintf("`%s`\n\n%s\n%s", cmd.UseLine(), prose(cmd), flags(cmd.LocalFlags()))
		if cmd.Example != "" {
			text += "\n```sh" + strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n") + "\n```\n"
		}
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			text += section(sub)
		}
	}
	return text
}

func prose(cmd *cobra.Command) string { return escape(cmp.Or(cmd.Long, cmd.Short+".")) }

// escape keeps what is outside backquotes from being read as Markdown.
func escape(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func flags(set *pflag.FlagSet) string {
	var rows string
	set.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			usage += " (default " + strings.Trim(f.DefValue, "[]") + ")"
		}
		cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
		rows += fmt.Sprintf("| `%s` | %s |\n", cell(name), cell(escape(usage)))
	})
	if rows == "" {
		return ""
	}
	return "\n| Flag | Meaning |\n|-|-|\n" + rows
}
