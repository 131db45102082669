package events

// Route says which service takes a request, and under which name.
type Route struct {
	Service string
	Name    string
	// Private marks a call between services. Its payloads may change in any release.
	Private bool
	// Once marks a call that must not be sent again after a lost connection.
	Once bool
}

// Command is a durable request whose receipt carries a Res.
type Command[Req, Res any] Route

// Query is an unstored request that is answered with a Res.
type Query[Req, Res any] Route

// None is the payload of a request or answer that carries nothing.
type None struct{}

// CloudEvent types of requests and their answers. A request's type is its
// prefix followed by its name.
const (
	CommandTypePrefix = "oats.command."
	QueryTypePrefix   = "oats.query."
	TypeReceipt       = "oats.receipt"
	TypeAnswer        = "oats.answer"
	TypeError         = "oats.error"
)

// Daemon is the service name of requests to the process that hosts the bus.
const Daemon = "daemon"

// The commands.
var (
	Init       = Command[InitRequest, InitResult]{Service: Resolver, Name: "init"}
	Create     = Command[CreateRequest, CreateResult]{Service: Resolver, Name: "create"}
	Trust      = Command[TrustRequest, TrustResult]{Service: Resolver, Name: "trust"}
	Spawn      = Command[SpawnRequest, SpawnResult]{Service: Lifecycle, Name: "spawn"}
	Retire     = Command[RetireRequest, RetireResult]{Service: Lifecycle, Name: "retire"}
	RetireSelf = Command[RetireRequest, DeferredRetire]{Service: Lifecycle, Name: "retire-self"}
	Commit     = Command[CommitRequest, CommitResult]{Service: Lifecycle, Name: "commit"}
	PostCommit = Command[PostCommitRequest, PostCommitResult]{Service: Operations, Name: "post-commit"}
	Later      = Command[LaterRequest, LaterResult]{Service: Scheduler, Name: "later"}
)

// The queries.
var (
	Roster       = Query[RosterRequest, RosterResult]{Service: Lifecycle, Name: "status"}
	Overview     = Query[None, OverviewResult]{Service: Lifecycle, Name: "overview"}
	Settled      = Query[Target, None]{Service: Lifecycle, Name: "settled"}
	Locate       = Query[Target, Ref]{Service: Lifecycle, Name: "locate"}
	PreviewSpawn = Query[SpawnRequest, SpawnPreview]{Service: Lifecycle, Name: "preview-spawn"}
	Doctor       = Query[DoctorRequest, DoctorResult]{Service: Lifecycle, Name: "doctor"}
	ListSouls    = Query[RosterRequest, SoulList]{Service: Resolver, Name: "souls"}
	ListTrust    = Query[Place, []TrustItem]{Service: Resolver, Name: "trust-items"}
	ReadOutput   = Query[OutputRequest, Output]{Service: Sessions, Name: "output"}
)

// The calls between services, and those that only a local client may make.
var (
	PlanSpawn     = Query[SpawnRequest, Plan]{Service: Resolver, Name: "plan", Private: true}
	Diagnose      = Query[DoctorRequest, Diagnosis]{Service: Resolver, Name: "diagnose", Private: true}
	ResolveHook   = Query[HookRef, HookProgram]{Service: Resolver, Name: "hook", Private: true}
	FindHarnesses = Query[HarnessSearch, []Harness]{Service: Sessions, Name: "harnesses", Private: true}
	PrepareLaunch = Query[LaunchSpec, Launch]{Service: Sessions, Name: "prepare", Private: true}
	OpenSession   = Query[Ref, None]{Service: Sessions, Name: "open", Private: true}
	StartSession  = Query[LaunchSpec, Session]{Service: Sessions, Name: "start", Private: true}
	StopSession   = Query[StopRequest, Session]{Service: Sessions, Name: "stop", Private: true}
	ListSessions  = Query[[]SessionRef, []Session]{Service: Sessions, Name: "list", Private: true}
	SessionEnv    = Query[Ref, []string]{Service: Sessions, Name: "env", Private: true}
	RunHook       = Query[HookRun, HookOutcome]{Service: Operations, Name: "hook", Private: true, Once: true}
	IssueBusURL   = Query[BusURLRequest, BusURL]{Service: Daemon, Name: "url", Private: true}
	StopDaemon    = Query[StopDaemonRequest, StopDaemonResult]{Service: Daemon, Name: "stop", Private: true, Once: true}
)
