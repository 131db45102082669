package events

// KernelTypes lists the type of every event that OATS itself publishes.
func KernelTypes() []string {
	types := []string{
		TypeSpawned, TypeCommitted, TypeLanded, TypeRetired, TypeSessionState, TypeSessionControl, TypeSessionExited, TypeCompacted, TypeTurnEnded,
		TypeOperationFinished, TypeSoulCreated, TypeCommandFailed, TypeHarnessConfigured, TypeUndelivered,
	}
	for _, status := range []MessageStatus{MessageQueued, MessageHeld, MessageSubmitted, MessageTaken, MessageUnconfirmed, MessageDropped} {
		types = append(types, AgentMessage{Status: status}.Type())
	}
	for _, outcome := range []Outcome{RunFiring, RunLaunched, RunStopped, RunEnded, RunDelivered, RunStarted, RunFailed, RunUnknown, RunSkipped, RunMissed} {
		types = append(types, RunChanged{Run: Run{Outcome: outcome}}.Type(), RunChanged{Trigger: true, Run: Run{Outcome: outcome}}.Type())
	}
	return types
}
