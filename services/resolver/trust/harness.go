package trust

import (
	"slices"
	"strings"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

// Consents returns the items of `oats trust --harness` in a workspace that are
// approved, or among ids. No file asks for them, so --all never approves one.
func (a Approvals) Consents(workspace string, ids []string) (items []events.TrustItem, err error) {
	var needing []string
	for _, runtime := range events.Runtimes() {
		if grants := events.ConsentGrants(runtime); grants != "" {
			needing = append(needing, runtime)
			if consent := a.Judge(item(events.HarnessConsent+runtime, workspace, grants, runtime), workspace); consent.Approved || slices.Contains(ids, consent.ID) {
				items = append(items, consent)
			}
		}
	}
	for _, id := range ids {
		if runtime, named := strings.CutPrefix(id, events.HarnessConsent); named && !slices.Contains(needing, runtime) {
			return nil, events.Errorf(events.CodeUnknownItem, "no harness named %q needs consent", runtime).WithRemedy("%s", suggest.OneOf(runtime, needing))
		}
	}
	return items, nil
}
