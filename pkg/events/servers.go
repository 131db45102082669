package events

// The error codes of servers that are reached over ssh.
const (
	CodeServerInvalid      Code = "E_SERVER_INVALID"
	CodeServerUnknown      Code = "E_SERVER_UNKNOWN"
	CodeServerExists       Code = "E_SERVER_EXISTS"
	CodeServersUnreadable  Code = "E_SERVERS_UNREADABLE"
	CodeSSH                Code = "E_SSH"
	CodeRemoteEnvelope     Code = "E_REMOTE_ENVELOPE"
	CodeRemoteIncompatible Code = "E_REMOTE_INCOMPATIBLE"
	CodeRouteChanged       Code = "E_ROUTE_CHANGED"
	CodeRouteUnknown       Code = "E_SNAPSHOT_UNKNOWN"
	CodeRouteUnreadable    Code = "E_SNAPSHOT_UNREADABLE"
	CodeRosterBudget       Code = "E_ROSTER_BUDGET"
)
