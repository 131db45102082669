package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/jobfile"
	"oats.example/oats/pkg/events"
)

// wakeFlags adds the flags with which a spawn sets up a wake job. The result reads them; nil means none.
func (a *app) wakeFlags(cmd *cobra.Command) func() (*events.Wake, error) {
	var wake events.Wake
	f := cmd.Flags()
	every := f.Int("wake-every", 0, "wake it every so many `minutes`, 1 to 59")
	f.StringVar(&wake.Cron, "wake-cron", "", "wake it by this cron `line`")
	f.StringVar(&wake.TZ, "wake-tz", "", "the IANA `zone` of that (default this host's)")
	f.StringVar(&wake.Message, "wake-message", "", "the `text` to wake it with")
	messageFile := f.String("wake-message-file", "", "the same, from a `file`")
	file := f.String("wake-file", "", "take {cron, tz, message} from this JSON `file`")
	spec := f.String("wake-json", "", "the same, from `JSON` text")
	return func() (*events.Wake, error) {
		if err := cmp.Or(
			exclusive(cmd, "wake-file", "wake-json", "wake-every", "wake-cron"), exclusive(cmd, "wake-file", "wake-json", "wake-tz"),
			exclusive(cmd, "wake-file", "wake-json", "wake-message", "wake-message-file"), a.readInto(&wake.Message, "wake-message-file", *messageFile),
		); err != nil {
			return nil, err
		}
		switch {
		case f.Changed("wake-file") || f.Changed("wake-json"):
			raw, err := a.readJSON("wake-file", *file, "wake-json", *spec)
			if err != nil {
				return nil, err
			}
			return &wake, jobfile.Decode("the wake", raw, &wake)
		case f.Changed("wake-every") && (*every < 1 || *every > 59):
			return nil, events.Errorf(events.CodeBadArgs, "--wake-every cannot be %d", *every).WithRemedy("give 1 to 59 minutes, or use --wake-cron")
		case f.Changed("wake-every"):
			wake.Cron = fmt.Sprintf("*/%d * * * *", *every)
		case wake == events.Wake{} && !f.Changed("wake-cron") && !f.Changed("wake-message"):
			return nil, nil
		}
		return &wake, nil
	}
}
