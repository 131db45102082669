package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) triggerCommand() *cobra.Command {
	j := jobCommands{app: a, trigger: true}
	test := j.one("test", "Show which of the stored events it matches, and fire nothing", func(ctx context.Context, ref events.JobRef) error {
		return report(a, func(res events.TriggerTest) {
			a.printJob(res.Trigger)
			a.out.line("\nIt matches %d of the stored events. Nothing was fired.", res.Matched)
			for _, m := range res.Events {
				_ = a.printEvent(m) // Text cannot fail.
			}
		})(ask(ctx, a, events.TestTrigger, ref))
	})
	secret := j.one("secret", "Print the secret with which a webhook is signed", func(ctx context.Context, ref events.JobRef) error {
		secret, err := ask(ctx, a, events.WebhookSecret, ref)
		return report(a, func(any) { a.out.line("%s", secret) })(map[string]string{"secret": secret}, err)
	})
	const needsMe = "  oats trigger add needs-me --on session.state --where state=needs-input --anywhere --notify"
	return group(&cobra.Command{Use: "trigger", Short: "Run agents, commands and notices on events", Example: needsMe + "\n  oats trigger list"},
		append(j.shared(needsMe+`
  oats trigger add review --on instance.committed --soul dev --spawn reviewer --task "Review the commit."
  oats trigger add failures --on receipt.failed --anywhere --webhook https://example.com/oats
  oats trigger add revive --on session.exited --where exitCode=1 --wake event --message "Carry on."`,
			"  oats trigger update review --rate 5",
		), test, secret)...)
}
