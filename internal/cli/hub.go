package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/hub"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

func (a *app) hubCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "hub", Short: "Run the hub of a fleet, and say which hosts may join it", Example: "  oats hub run\n  oats hub invite laptop"}
	return group(cmd, a.hubRunCommand(), a.hubInitCommand(), a.inviteCommand(), a.revokeCommand())
}

// onHub gives a command this machine's hub.
func onHub(run func(*cobra.Command, hub.Dir, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		dir, err := hub.Find()
		if err != nil {
			return err
		}
		return run(cmd, dir, args)
	}
}

func (a *app) hubRunCommand() *cobra.Command {
	o := hub.RunOptions{
		Complain: func(text string) { a.warnings([]string{text}) },
		Ready: func(listen string, addresses []string) {
			_ = report(a, func(any) {
				a.out.line("The hub listens on %s, with TLS. Invitations name %s.", listen, strings.Join(addresses, ", "))
				a.out.facts("add a host", "oats hub invite NAME")
			})(map[string]any{"listen": listen, "addresses": addresses}, nil)
		},
	}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a hub of one node in the foreground",
		Long:  "Run a hub in the foreground. The first run makes its keys, and later ones keep\nthe flags of the run before. Only invited hosts get in.",
		Example: `  oats hub run --address hub.example.com
  oats hub run --listen 127.0.0.1:7422`,
		Args: arguments(0, 0, ""),
		RunE: onHub(func(cmd *cobra.Command, dir hub.Dir, _ []string) error { return dir.Run(cmd.Context(), o) }),
	}
	cmd.Flags().StringVar(&o.Listen, "listen", "", "the `address` to listen on (default 0.0.0.0:"+hub.DefaultPort+")")
	cmd.Flags().StringSliceVar(&o.Addresses, "address", nil, "how hosts reach it, as `HOST[:PORT]` (default: from --listen, or this machine's name)")
	return cmd
}

func (a *app) hubInitCommand() *cobra.Command {
	var admin string
	cmd := &cobra.Command{
		Use:     "init ADDRESS...",
		Short:   "Make the keys and files for a hub of stock NATS servers",
		Long:    "Make the keys of a hub that is a cluster of nats-server, with a node at each\nHOST[:PORT], and the files that the nodes need. A repeat keeps the keys.",
		Example: "  oats hub init hub1.example.com hub2.example.com hub3.example.com",
		Args:    arguments(1, -1, "the address of each node"),
		RunE: onHub(func(_ *cobra.Command, dir hub.Dir, args []string) error {
			return report(a, func(any) {
				a.out.line("Copy the files in %s to each node, beside those of deploy/hub, and start nats-server there.", dir.Node())
				a.out.facts("add a host", "oats hub invite NAME")
			})(map[string]string{"node": dir.Node()}, dir.Init(args, admin))
		}),
	}
	cmd.Flags().StringVar(&admin, "admin", hub.DefaultAdmin, "the `address` at which this machine reaches a node's client port")
	return cmd
}

func (a *app) inviteCommand() *cobra.Command {
	var output string
	var replace bool
	cmd := &cobra.Command{
		Use:   "invite NAME",
		Short: "Make the credential with which one host joins",
		Long:  "Make the credential with which one host joins the running hub. Whoever has it\ncan run programs on every host that accepts commands.",
		Example: `  oats hub invite laptop
  oats hub invite build --output - | ssh build oats host join - --accept-commands`,
		Args: arguments(1, 1, "a name for the host"),
		RunE: onHub(func(cmd *cobra.Command, dir hub.Dir, args []string) error {
			file := cmp.Or(output, dir.Invitation(args[0]))
			if output == "-" && a.json {
				return events.Errorf(events.CodeBadArgs, "--output - and --json both want the standard output").WithRemedy("keep one")
			} else if _, err := os.Lstat(output); output != "-" && output != "" && (!files.Missing(err) || !files.IsDir(filepath.Dir(output))) {
				return events.Errorf(events.CodeBadArgs, "%s exists already, or its folder does not", output).WithRemedy("name a new file")
			}
			err := dir.Invite(cmd.Context(), args[0], replace, func(i hub.Invitation) (err error) {
				if file != "-" {
					return files.Write(file, []byte(i.Text()+"\n"), 0o600)
				}
				_, err = fmt.Fprintln(a.Stdout, i.Text())
				return err
			})
			if file == "-" {
				return err
			}
			return report(a, func(any) {
				a.out.line("Wrote the invitation of %s. It is a secret: take it there safely, and delete it once it is used.", strong(args[0]))
				a.out.facts("file", file, "there", shell.Join("oats", "host", "join", filepath.Base(file)))
			})(map[string]string{"name": args[0], "file": file}, err)
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write it to this new `file`, or to standard output for -")
	cmd.Flags().BoolVar(&replace, "replace", false, "cut off the host's present credential; what waits for the host stays")
	return cmd
}

func (a *app) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Cut a host off, at once and for good",
		Long:    "Cut a host off. The commands and mail that wait for it, and those that it has\nqueued for others, are deleted.",
		Example: "  oats hub revoke laptop", Args: arguments(1, 1, "the name of a host"),
		RunE: onHub(func(cmd *cobra.Command, dir hub.Dir, args []string) error {
			dropped, err := dir.Revoke(cmd.Context(), args[0])
			return report(a, func(any) {
				if a.out.line("Revoked %s.", strong(args[0])); dropped > 0 {
					a.out.line("Deleted the commands and letters that waited for it, or came from it: %d.", dropped)
				}
			})(map[string]any{"revoked": args[0], "dropped": dropped}, err)
		}),
	}
}
