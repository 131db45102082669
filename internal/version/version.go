// Package version names this build.
package version

// Contract is the version of OATS for Node whose formats this program keeps.
// Tools and capability manifests gate on it.
const (
	ContractName = "@awebai/oats"
	Contract     = "0.22.16"
)

// Name is the name of this implementation.
const Name = "oats"

// Version is this implementation's own version. The linker may set it.
var Version = "0.3.0"
