package slots

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func mustParse(t rapid.TB, line, zoneName string) (Slots, *time.Location) {
	t.Helper()
	zone, err := Zones{}.Load(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(line, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s, zone
}

func TestNextSlots(t *testing.T) {
	for _, c := range []struct{ line, zone, from, want string }{
		{"30 2 * * *", "America/New_York", "2027-03-13", "03-13 02:30 EST, 03-14 03:00 EDT, 03-15 02:30 EDT"},
		{"30 1 * * *", "America/New_York", "2027-11-06", "11-06 01:30 EDT, 11-07 01:30 EDT, 11-08 01:30 EST"},
		{"30 * * * *", "America/New_York", "2027-11-07", "11-07 00:30 EDT, 11-07 01:30 EDT, 11-07 01:30 EST"},
		{"30 * * * *", "America/New_York", "2027-03-14", "03-14 00:30 EST, 03-14 01:30 EST, 03-14 03:30 EDT"},
		{"0 12 * * *", "America/New_York", "2040-12-30", "12-30 12:00 EST, 12-31 12:00 EST, 01-01 12:00 EST"},
		{"0 9 1 * MON", "UTC", "2027-03-27", "03-29 09:00 UTC, 04-01 09:00 UTC, 04-05 09:00 UTC"},
		{"0 9 1 * +mon", "UTC", "2027-01-01", "02-01 09:00 UTC, 03-01 09:00 UTC, 11-01 09:00 UTC"},
		{"0 9 L * ?", "UTC", "2028-01-01", "01-31 09:00 UTC, 02-29 09:00 UTC, 03-31 09:00 UTC"},
		{"0 9 * * 5L", "UTC", "2027-01-01", "01-29 09:00 UTC, 02-26 09:00 UTC, 03-26 09:00 UTC"},
		{"0 9 * jan-feb FRI#2", "UTC", "2027-01-01", "01-08 09:00 UTC, 02-12 09:00 UTC, 01-14 09:00 UTC"},
		{"0 9 * * 6-7", "UTC", "2027-01-01", "01-02 09:00 UTC, 01-03 09:00 UTC, 01-09 09:00 UTC"},
		{"*/60 */24 */1 * MON", "UTC", "2027-01-01", "01-02 00:00 UTC, 01-03 00:00 UTC, 01-04 00:00 UTC"},
		{"@weekly", "Asia/Kathmandu", "2027-01-01", "01-03 00:00 +0545, 01-10 00:00 +0545, 01-17 00:00 +0545"},
	} {
		s, zone := mustParse(t, c.line, c.zone)
		at, _ := time.ParseInLocation(time.DateOnly, c.from, zone)
		var got []string
		for range 3 {
			at = s.Next(at)
			got = append(got, at.In(zone).Format("01-02 15:04 MST"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s in %s from %s: %v", c.line, c.zone, c.from, got)
		}
	}
}

func anyYear(t *rapid.T, line string) (s Slots, zone *time.Location, start time.Time) {
	s, zone = mustParse(t, line, rapid.SampledFrom([]string{
		"America/New_York", "Europe/Madrid", "Europe/Dublin", "Australia/Lord_Howe", "America/Santiago", "America/Havana", "America/Nuuk",
		"Africa/Casablanca", "Africa/Cairo", "Pacific/Chatham", "Antarctica/Troll", "Asia/Kolkata", "UTC",
	}).Draw(t, "zone"))
	return s, zone, time.Date(rapid.IntRange(2020, 2044).Draw(t, "year"), 1, 10, 0, 0, 0, 0, zone)
}

func TestATimeOfDayComesOnceADayAllYear(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hour, minute := rapid.SampledFrom([]int{0, 1, 2, 3, 12, 23}).Draw(t, "hour"), rapid.IntRange(0, 59).Draw(t, "minute")
		s, zone, start := anyYear(t, fmt.Sprintf("%d %d * * *", minute, hour))
		wall := func(at time.Time) string { return at.In(zone).Format(time.DateTime) }
		at := start.Add(-time.Second)
		for day := range 366 {
			want := time.Date(start.Year(), 1, 10+day, hour, minute, 0, 0, time.UTC).Format(time.DateTime)
			// It is the moment at which the wall clock first gets to that time, or past it.
			at = s.Next(at)
			for _, before := range []time.Duration{time.Second, 30 * time.Minute, time.Hour, 2 * time.Hour} {
				if wall(at) < want || wall(at.Add(-before)) >= want {
					t.Fatalf("the slot of %s is %s", want, at.In(zone))
				}
			}
		}
	})
}

func TestAnIntervalFollowsTheWallClockAllYear(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		step, weekday := rapid.IntRange(1, 6).Draw(t, "step"), time.Weekday(rapid.SampledFrom([]int{0, 5, 6}).Draw(t, "weekday"))
		s, zone, start := anyYear(t, fmt.Sprintf("30 */%d * * %d", step, weekday))
		slot := s.Next(start)
		for at := start; at.Before(start.Add(366 * 24 * time.Hour)); at = at.Add(15 * time.Minute) {
			local := at.In(zone)
			if due := local.Minute() == 30 && local.Hour()%step == 0 && local.Weekday() == weekday; due != at.Equal(slot) {
				t.Fatalf("%s is due: %t, but the next slot is %s", local, due, slot.In(zone))
			} else if due {
				slot = s.Next(at)
			}
		}
	})
}

func TestALineIsRefusedOrHasSlots(t *testing.T) {
	field := rapid.OneOf(rapid.SampledFrom([]string{"*", "1", "2", "31"}), rapid.StringMatching(`[-*?/,#+LW0-9]{1,4}|MON|feb|TZ=UTC|@daily`))
	rapid.Check(t, func(t *rapid.T) {
		fields := slices.Repeat([]string{"*"}, 5)
		for range 2 {
			fields[rapid.IntRange(0, 4).Draw(t, "place")] = field.Draw(t, "field")
		}
		now := time.Date(2027, 1, 1, 0, 0, 30, 0, time.UTC)
		if s, err := Parse(strings.Join(fields, " "), time.UTC); err == nil && (!s.Next(now).After(now) || s.Next(now).Second() != 0) {
			t.Fatalf("%v is due at %s", fields, s.Next(now))
		}
	})
}

func TestALineThatTheClocksAlwaysSkipIsRefused(t *testing.T) {
	zone, _ := Zones{}.Load("America/New_York")
	if _, err := Parse("*/15 2 * 3 SUN#2", zone); err == nil {
		t.Error("it was accepted")
	}
}
