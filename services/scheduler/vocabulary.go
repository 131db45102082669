package scheduler

import (
	"context"
	"maps"
	"slices"
	"strings"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// checkNames refuses a trigger that waits for what nothing publishes. What it said before may stay.
func (d *draft) checkNames(ctx context.Context) error {
	m, old := d.job.Match, events.Match{}
	if d.old != nil {
		old = d.old.def.Match
	}
	if m.On == old.On && m.Soul == old.Soul && maps.Equal(m.Where, old.Where) {
		return nil
	}
	known, err := client.Ask(ctx, d.Client, events.JobVocabulary, d.req.Place)
	if err != nil {
		return err
	}
	if m.Soul != "" && !isSet(m.Anywhere) && !slices.Contains(known.Souls, m.Soul) {
		d.warn("there is no soul %q here now%s", m.Soul, didYouMean(m.Soul, known.Souls))
	}
	if err := checkStates(m); err != nil || m.On == old.On || publishes(known, m.On) {
		return err
	}
	on, families := strings.TrimPrefix(m.On, "oats."), families(known)
	remedy := "docs/events.md lists the types; a capability's own begin with its id, and it must be installed first"
	if state, isState := strings.CutPrefix(on, "session.state."); isState {
		remedy = "write --on session.state --where state=" + state
	} else if nearest := nearestType(on, families); nearest != "" {
		remedy = `did you mean "` + nearest + `"?`
	} else if topic, _, _ := strings.Cut(on, "."); isSet(m.Anywhere) && on == m.On && strings.Contains(on, ".") && !slices.Contains(families, topic) {
		d.warn("no capability here publishes %s, though one in another workspace may", m.On)
		return nil
	}
	return invalid("on", remedy, "no event has the type %q", m.On)
}

func didYouMean(word string, known []string) string {
	if suggest.Nearest(word, known) == "" {
		return ""
	}
	return "; " + suggest.OneOf(word, known)
}

// publishes reports whether any event may match on. A capability that does not list its types may publish any under its id.
func publishes(known events.Vocabulary, on string) bool {
	return slices.ContainsFunc(slices.Concat(known.Types, known.Open), func(t string) bool { return events.Binds(on, t) }) ||
		slices.ContainsFunc(known.Open, func(id string) bool { return events.Binds(id, on) || events.Binds(id, "oats."+on) })
}

// families returns each type and each of its beginnings, without "oats.".
func families(known events.Vocabulary) (all []string) {
	for _, t := range slices.Concat(known.Types, known.Open) {
		parts := strings.Split(strings.TrimPrefix(t, "oats."), ".")
		for i := range parts {
			if family := strings.Join(parts[:i+1], "."); !slices.Contains(all, family) {
				all = append(all, family)
			}
		}
	}
	return all
}

// nearestType also knows a type by its last words, and one that goes on past a mistyped beginning.
func nearestType(on string, families []string) string {
	if i := slices.IndexFunc(families, func(f string) bool { return strings.HasSuffix(f, "."+strings.ToLower(on)) }); i >= 0 {
		return families[i]
	}
	for ; ; on = on[:strings.LastIndex(on, ".")] {
		if nearest := suggest.Nearest(on, families); nearest != "" || strings.Count(on, ".") < 2 {
			return nearest
		}
	}
}

func checkStates(m events.Match) error {
	states := strings.Fields("starting working idle needs-input error stopped unknown")
	if m.Where["state"] == "" || strings.TrimPrefix(m.On, "oats.") != strings.TrimPrefix(events.TypeSessionState, "oats.") {
		return nil
	}
	for state := range strings.SplitSeq(m.Where["state"], ",") {
		if !slices.Contains(states, state) {
			return invalid("where", suggest.OneOf(state, states), "a session has no state %q", state)
		}
	}
	return nil
}
