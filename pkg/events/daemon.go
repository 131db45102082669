package events

// DaemonStatus says whether a daemon runs, and which.
type DaemonStatus struct {
	Running bool    `json:"running"`
	PID     *int    `json:"pid"`
	Version *string `json:"version"`
	Host    Host    `json:"host,omitempty"`
	// Load is absent if the daemon does not answer.
	Load *Load `json:"load,omitempty"`
}

// DescribeDaemon asks the host of the bus what it is, and how busy.
var DescribeDaemon = Query[None, DaemonStatus]{Service: Daemon, Name: "status"}

// Load is how much a daemon has to do and holds.
type Load struct {
	// Queues counts each service's commands that have no receipt yet.
	Queues map[string]uint64 `json:"queues"`
	// Commands sums up the newest receipts.
	Commands   []Latency    `json:"commands"`
	Streams    []StreamSize `json:"streams"`
	StoreBytes uint64       `json:"storeBytes"`
	// HeapBytes is what was in use at the last garbage collection, and 0 before the first.
	HeapBytes   uint64 `json:"heapBytes"`
	Goroutines  int    `json:"goroutines"`
	Descriptors int    `json:"descriptors"`
}

// Latency is how long one kind of command took, in milliseconds, from when its service got it until its receipt.
type Latency struct {
	Command string  `json:"command"`
	Count   int     `json:"count"`
	Failed  int     `json:"failed"`
	Median  float64 `json:"medianMs"`
	P95     float64 `json:"p95Ms"`
	Max     float64 `json:"maxMs"`
}

// StreamSize is what a stream holds.
type StreamSize struct {
	Name     string `json:"name"`
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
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
