// Package slots turns a cron line and a zone into the instants at which a job is due.
package slots

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // For hosts without a zone database. It costs a start nothing.

	cron "github.com/netresearch/go-cron"
)

// Slots is a cron line in a zone.
type Slots struct {
	// wall knows nothing of zones: it gets wall-clock times, written as UTC.
	wall cron.Schedule
	zone *time.Location
	// fixed is set for a line that names times of day, not an interval.
	fixed bool
}

// searchYears covers the rarest date, a 29 February on a given weekday.
const searchYears = 40

// Parse reads five fields in the dialect of the croner library, or a nickname such as @daily.
func Parse(line string, zone *time.Location) (Slots, error) {
	fields := strings.Fields(line)
	if len(fields) == 1 {
		if long, ok := map[string]string{
			"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
			"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
		}[strings.ToLower(fields[0])]; ok {
			fields = strings.Fields(long)
		}
	}
	names := []string{"minute", "hour", "day of month", "month", "day of week"}
	if len(fields) != len(names) {
		return Slots{}, fmt.Errorf("it needs five fields, and has %d", len(fields))
	}
	wall, err := parse(fields)
	for i := 0; err != nil && i < len(fields); i++ {
		alone := slices.Repeat([]string{"*"}, len(fields))
		alone[i] = fields[i]
		if _, err := parse(alone); err != nil {
			return Slots{}, fmt.Errorf("its %s %q is wrong: %w", names[i], fields[i], err)
		}
	}
	if err != nil {
		return Slots{}, err
	} else if wall.Next(time.Unix(0, 0).UTC()).IsZero() {
		return Slots{}, errors.New("its day of month never comes in that month")
	}
	s := Slots{wall: wall, zone: zone, fixed: !strings.ContainsAny(fields[0]+fields[1], "*?/")}
	if now := time.Now(); zone != nil && !s.fixed && s.Next(now).After(now.AddDate(searchYears, 0, 0)) {
		return Slots{}, fmt.Errorf("the clocks of %s always skip its times", zone)
	}
	return s, nil
}

func parse(fields []string) (cron.Schedule, error) {
	options := cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Extended
	fields = slices.Clone(fields)
	weekdays, both := strings.CutPrefix(strings.ToUpper(fields[4]), "+")
	if !both {
		options |= cron.DowOrDom
	}
	// The parser spells the last Friday 5#L only, and reads a step of one or of a whole field differently.
	fields[4] = strings.NewReplacer("#L", "#L", "L", "#L").Replace(weekdays)
	for i, respelled := range []map[string]string{{"*/60": "0"}, {"*/24": "0"}, {"*/1": "1-31"}, {"*/12": "1"}, {"*/1": "0-6", "*/7": "0"}} {
		fields[i] = cmp.Or(respelled[fields[i]], fields[i])
	}
	return cron.MustNewParser(options).WithMaxSearchYears(searchYears).Parse("TZ=UTC " + strings.Join(fields, " "))
}

// Next returns the first slot after t, in UTC.
//
// Where the clocks change it does as Vixie cron does. A time of day is due once:
// when it first comes or, if it is left out, when the gap ends. An interval
// follows the wall clock through both passes of a repeated hour.
func (s Slots) Next(t time.Time) time.Time {
	// Each round looks at one period in which the zone's offset stays the same.
	// The search has an end, since every slot of a line may lie in a gap.
	for within := t; ; {
		start, end := within.In(s.zone).ZoneBounds()
		offset, from := s.offset(within), later(t, start.Add(-time.Second))
		if s.fixed && !start.IsZero() {
			jump := offset - s.offset(start.Add(-time.Second))
			lastSeen := start.Add(-jump - time.Second)
			if jump > 0 && t.Before(start) && s.nextAt(lastSeen, offset).Before(start) {
				return start.UTC()
			}
			from = later(from, lastSeen)
		}
		// At the end of a leap year the time package reports a period that is over already.
		if !end.IsZero() && !end.After(within) {
			end = within.Add(24 * time.Hour)
		}
		if slot := s.nextAt(from, offset); end.IsZero() || slot.Before(end) || within.Year() > t.Year()+searchYears {
			return slot
		}
		within = end
	}
}

func (s Slots) nextAt(t time.Time, offset time.Duration) time.Time {
	return s.wall.Next(t.UTC().Add(offset)).Add(-offset)
}

func (s Slots) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Zones remembers the zones that it has loaded, for a file with many jobs.
type Zones map[string]*time.Location

// Load returns an IANA zone.
func (z Zones) Load(name string) (*time.Location, error) {
	if zone := z[name]; zone != nil {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%q is not an IANA zone", name)
	}
	z[name] = zone
	return zone, nil
}

// HostZone returns the name of this host's zone, given the value of $TZ, or "" if it cannot be told.
func HostZone(tz string) string {
	if tz = strings.TrimPrefix(tz, ":"); tz == "" {
		tz = "/etc/localtime"
	} else if !filepath.IsAbs(tz) {
		return tz
	}
	target, err := os.Readlink(tz)
	if _, name, found := strings.Cut(cmp.Or(target, tz), "zoneinfo/"); found {
		return name
	} else if errors.Is(err, os.ErrNotExist) {
		return "UTC"
	}
	name, _ := os.ReadFile("/etc/timezone")
	return strings.TrimSpace(string(name))
}
