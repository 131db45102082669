package scheduler

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/outbound"
)

// urlFromEnv begins a webhook's URL that names a variable.
const urlFromEnv = "env:"

func (f *firing) webhook(ctx context.Context) result {
	hook := outbound.Webhook{URL: f.action.URL, ID: f.job.Prefix + "-" + events.Key(f.run.Event), Body: f.req.Event}
	if name, hidden := strings.CutPrefix(hook.URL, urlFromEnv); hidden {
		if hook.URL = f.env.Get(name); hook.URL == "" {
			return failed(fmt.Errorf("%s does not set %s", f.Dir.Env(), name))
		}
	}
	err := f.locked(func() (err error) {
		hook.Key, err = f.webhookKey(f.job)
		return err
	})
	if err == nil {
		err = hook.Post(ctx, f.clock)
	}
	return delivered(err)
}

func delivered(err error) result {
	if err != nil {
		return failed(err)
	}
	return result{outcome: events.RunDelivered}
}

// webhookKey gives each trigger a key of its own, so that no receiver can sign for another.
func (sc *scheduler) webhookKey(j *job) ([]byte, error) {
	if sc.settings.Key == nil {
		next := sc.settings
		next.Key = []byte(rand.Text())
		if err := sc.saveSettings(next); err != nil {
			return nil, err
		}
	}
	return outbound.Sign(sc.settings.Key, j.scope.Dir+"\x00"+j.ID), nil
}

func (sc *scheduler) secret(ctx context.Context, _ *service.Call, ref events.JobRef) (secret string, err error) {
	err = sc.withJob(ctx, ref, func(j *job) error {
		if j.def.Kind != events.JobWebhook {
			return events.Errorf(events.CodeBadArgs, "%s is not a webhook", j.ID).WithRemedy("only a trigger with --webhook has a secret")
		}
		key, err := sc.webhookKey(j)
		secret = outbound.Secret(key)
		return err
	})
	return secret, err
}

func (f *firing) notify(ctx context.Context) result {
	event, _ := events.Decode(f.req.Event) // The claim has read it.
	data := dataOf(event)
	what := strings.TrimSuffix(strings.TrimPrefix(event.Type(), "oats.")+": "+field(data, "state"), ": ")
	title := cmp.Or(f.about.Instance, field(data, "job"), f.job.ID)
	return delivered(outbound.Notify(ctx, f.env, title, cmp.Or(f.action.Message, what)))
}
