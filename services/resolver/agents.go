package resolver

import (
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/soul"
)

// capabilityAgents lists the souls of the capabilities that the site's chain mentions, whether or not they are on.
func (s site) capabilityAgents() []soul.Soul {
	if s.root == "" {
		return nil
	}
	chain, _ := config.Load(s.dir) // Whoever goes on to use the config reports it.
	catalog := s.digests.Discover(chain)
	var agents []soul.Soul
	for _, id := range catalog.IDs() {
		if found := catalog.ByID[id]; len(found.Agents) > 0 && chain.Mentioning(id) != nil {
			if found.Kind == capability.Bundled {
				_, _ = found.Verify() // It puts back what is missing. If it cannot, the agent says what that is.
			}
			for _, declared := range found.Agents {
				agents = append(agents, soul.OfCapability(s.root, found, declared))
			}
		}
	}
	return agents
}

// adopt recognises a directory that holds only homes as that of a capability's agent.
func (s site) adopt(one soul.Soul) soul.Soul {
	if files.IsDir(one.SoulDir()) {
		return one
	}
	s.root = one.Root
	agents := s.capabilityAgents()
	if i := slices.IndexFunc(agents, func(agent soul.Soul) bool { return agent.Dir == one.Dir }); i >= 0 {
		return agents[i]
	}
	return one
}

// capabilityAgent returns the one with this name.
func (s site) capabilityAgent(name string) (soul.Soul, bool, error) {
	agents := slices.DeleteFunc(s.capabilityAgents(), func(agent soul.Soul) bool { return agent.Name != name })
	if len(agents) == 0 {
		return soul.Soul{}, false, nil
	} else if len(agents) > 1 {
		return soul.Soul{}, false, events.Errorf(events.CodeAmbiguousSoul, "%s and %s both bring an agent named %q", agents[0].Capability, agents[1].Capability, name).
			WithRemedy("take one of them out of the config")
	}
	return agents[0], true, nil
}
