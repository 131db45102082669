package lifecycle

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
)

// encodings remembers the JSON of each instance's status. Reading and encoding
// a few kilobytes for each would otherwise be most of what a roster costs.
type encodings struct{ known sync.Map }

type encodingKey struct {
	home  string
	brief bool
}

// encoding holds while instance.json has its stamp, and the rest of the status is the same.
type encoding struct {
	stamp files.Stamp
	state events.InstanceStatus
	pane  events.Pane
	json  []byte
}

func (e *encodings) forget(home string) {
	e.known.Delete(encodingKey{home, false})
	e.known.Delete(encodingKey{home, true})
}

// encodeStatus joins an instance's state with its instance.json. That file is
// shown as it stands; our record only stands in for it.
func (l *lifecycle) encodeStatus(rec *record, state events.InstanceStatus, pane events.Pane, brief bool) ([]byte, error) {
	key, now := encodingKey{rec.Home, brief}, time.Now()
	stamp, err := files.StampOf(filepath.Join(rec.Home, layout.Record))
	lasting := err == nil && !rec.Foreign && !stamp.Recent(now)
	found, _ := l.registry.encodings.known.Load(key)
	if e, ok := found.(*encoding); ok && lasting && e.stamp == stamp && reflect.DeepEqual(&e.state, &state) && reflect.DeepEqual(&e.pane, &pane) {
		return e.json, nil
	}
	s := state
	if s.Instance = rec.Instance; !rec.Foreign {
		onDisk, err := instancefile.Read(rec.Home)
		if lasting = lasting && err == nil; err == nil {
			s.Instance = onDisk
		} else if s.Busy == "" && rec.Quarantine == nil && l.registry.has(rec.Home) {
			s.Problem = err.Error()
		}
	}
	if pane.PaneID != "" {
		setPane(&s.Instance, pane)
	}
	var shown any = s
	if brief {
		shown = briefStatus{InstanceStatus: s}
	}
	text, err := json.Marshal(shown)
	if err == nil && lasting {
		l.registry.encodings.known.Store(key, &encoding{stamp, state, pane, text})
		if !l.registry.has(rec.Home) {
			l.registry.encodings.forget(rec.Home)
		}
	}
	return text, err
}

// briefStatus hides the fields that say how a home was composed.
type briefStatus struct {
	events.InstanceStatus
	CapabilityMeta    events.None `json:"capabilityMeta,omitzero"`
	Capabilities      events.None `json:"capabilities,omitzero"`
	Skills            events.None `json:"skills,omitzero"`
	Instructions      events.None `json:"instructions,omitzero"`
	Composition       events.None `json:"composition,omitzero"`
	CapabilityRuntime events.None `json:"capabilityRuntime,omitzero"`
	Command           events.None `json:"command,omitzero"`
}

// splicer puts together JSON from parts that are encoded already, which encoding/json would scan again at each level.
type splicer struct {
	text []byte
	err  error
}

// object writes the fields of head, which has at least one, and then an array of count items under key.
func (s *splicer) object(head map[string]any, key string, count int, item func(i int)) {
	fields, err := json.Marshal(head)
	if err != nil {
		s.err = err
		return
	}
	s.text = append(append(s.text, fields[:len(fields)-1]...), `,"`+key+`":[`...)
	for i := range count {
		if i > 0 {
			s.text = append(s.text, ',')
		}
		item(i)
	}
	s.text = append(s.text, "]}"...)
}
