package events

// DaemonStatus says whether a daemon runs, and which.
type DaemonStatus struct {
	Running bool    `json:"running"`
	PID     *int    `json:"pid"`
	Version *string `json:"version"`
	Host    Host    `json:"host,omitempty"`
}

// BusURLRequest asks for the loopback listener to be opened or, with Revoke,
// closed for good to the URLs issued so far.
type BusURLRequest struct {
	Observer bool `json:"observer,omitempty"`
	Revoke   bool `json:"revoke,omitempty"`
}

// BusURL lets a stock NATS client connect.
type BusURL struct {
	URL  string `json:"url,omitempty"`
	Host Host   `json:"host"`
	Role string `json:"role,omitempty"`
}

// StopDaemonRequest asks the daemon to exit. With IfIdle it declines while a
// command is in flight.
type StopDaemonRequest struct {
	IfIdle bool `json:"ifIdle,omitempty"`
}

// StopDaemonResult says whether the daemon is exiting.
type StopDaemonResult struct {
	Stopping bool `json:"stopping"`
}
