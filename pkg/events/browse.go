package events

// Browse lists a directory of an instance, or reads one of its files.
var Browse = Query[BrowseRequest, Browsed]{Service: Lifecycle, Name: "browse"}

// CodeUnreadable refuses a path that is missing, special or outside the instance.
const CodeUnreadable Code = "E_UNREADABLE"

// The most that one [Browsed] holds.
const (
	MaxBrowsedBytes   = 1 << 20
	MaxBrowsedEntries = 5000
)

// BrowseRequest names a Path from the home, with slashes. Empty is the home, and "work" the work tree.
type BrowseRequest struct {
	Target
	Path string `json:"path,omitempty"`
}

// Browsed is a directory with its Entries, or a file with its Text.
type Browsed struct {
	Path    string     `json:"path"`
	Dir     bool       `json:"dir"`
	Entries []DirEntry `json:"entries,omitempty"`
	Bytes   int64      `json:"bytes"`
	// Text is empty when Binary is set.
	Text      string `json:"text,omitempty"`
	Binary    bool   `json:"binary,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
}

// DirEntry is a name in a directory. Closed marks what cannot be read, such as a link that leads out.
type DirEntry struct {
	Name   string `json:"name"`
	Dir    bool   `json:"dir,omitempty"`
	Closed bool   `json:"closed,omitempty"`
	Bytes  int64  `json:"bytes,omitempty"`
}
