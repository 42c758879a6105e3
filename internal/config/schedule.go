package config

import (
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a cron line may name a zone, and a small container has none

	"github.com/robfig/cron/v3"
)

// Schedule says when runs are due. The zero Schedule is continuous.
type Schedule struct {
	text  string
	every time.Duration
	cron  cron.Schedule
}

// Continuous reports whether there are no runs, only the log as it comes.
func (s Schedule) Continuous() bool { return s.text == "" }

func (s Schedule) String() string { return s.text }

// Next returns when the run after one that began at a time is due.
func (s Schedule) Next(began time.Time) time.Time {
	if s.cron != nil {
		return s.cron.Next(began.UTC())
	}
	return began.Add(s.every)
}

func every(text string, interval time.Duration) Schedule {
	return Schedule{text: text, every: interval}
}

func parseSchedule(text string) (Schedule, error) {
	if strings.EqualFold(text, "continuous") {
		return Schedule{}, nil
	}
	if interval, err := parsePositiveDuration(text); err == nil {
		return every(text, interval), nil
	}
	// The parser needs a space after a time zone.
	if strings.Contains(text, " ") || strings.HasPrefix(text, "@") {
		if lines, err := cron.ParseStandard(withSundayAsZero(text)); err == nil && !lines.Next(time.Now()).IsZero() {
			return Schedule{text: text, cron: lines}, nil
		}
	}
	return Schedule{}, errors.New(`write continuous, an interval such as 5m, or a cron line of five fields that some day matches, such as "*/5 * * * *"`)
}

var (
	loneSeven    = regexp.MustCompile(`(^|,)7(,|$)`)
	throughSeven = regexp.MustCompile(`-7(,|$)`)
)

// withSundayAsZero respells the day 7, which crontab takes and the parser does not.
func withSundayAsZero(line string) string {
	i := strings.LastIndexAny(line, " \t") + 1
	return line[:i] + throughSeven.ReplaceAllString(loneSeven.ReplaceAllString(line[i:], "${1}0$2"), "-6,0$1")
}
