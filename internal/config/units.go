package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The errors here never hold the text, which may have come from a secret.

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("write true or false")
}

func isOff(text string) bool {
	on, err := parseSwitch(text)
	return err == nil && !on
}

func parseCount(text string) (int, error) {
	count, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	if err != nil || count < 1 {
		return 0, errors.New("write a whole number from 1 to 2147483647, such as 200000")
	}
	return int(count), nil
}

// A size needs a unit, and has no comma: humanize would read 1,5GB as 15GB.
var sizeSyntax = regexp.MustCompile(`^(0|\d+(\.\d+)?\s*[A-Za-z]+)$`)

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 || !sizeSyntax.MatchString(text) {
		return 0, errors.New("write a size such as 512MB, 1.5GB or 2GiB")
	}
	return int64(size), nil
}

var (
	durationTerm  = regexp.MustCompile(`^(\d*\.?\d+)\s*([a-z]+)\s*`)
	durationUnits = map[time.Duration]string{
		time.Millisecond:   "ms msec millisecond milliseconds",
		time.Second:        "s sec secs second seconds",
		time.Minute:        "m min mins minute minutes",
		time.Hour:          "h hr hrs hour hours",
		24 * time.Hour:     "d day days",
		7 * 24 * time.Hour: "w week weeks",
	}
)

// parseDuration reads what time.ParseDuration does not: days, and units spelt as PostgreSQL does.
func parseDuration(text string) (time.Duration, error) {
	if text == "0" {
		return 0, nil
	}
	total := 0.0
	for rest := strings.ToLower(text); ; {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || durationUnit(term[2]) == 0 {
			return 0, errors.New("write a duration such as 500ms, 2s, 5m, 1h30m or 30d")
		}
		number, _ := strconv.ParseFloat(term[1], 64)
		if total += number * float64(durationUnit(term[2])); total >= math.MaxInt64 {
			return 0, errors.New("write a shorter duration")
		}
		if rest = rest[len(term[0]):]; rest == "" {
			return time.Duration(math.Round(total)), nil
		}
	}
}

func durationUnit(name string) time.Duration {
	for unit, names := range durationUnits {
		if strings.Contains(" "+names+" ", " "+name+" ") {
			return unit
		}
	}
	return 0
}

func parsePositiveDuration(text string) (time.Duration, error) {
	duration, err := parseDuration(text)
	if err == nil && duration == 0 {
		err = errors.New("write a duration above zero")
	}
	return duration, err
}

var capitalM = regexp.MustCompile(`^[\d.]+\s*M$`)

// parseRetention refuses 6M: read as minutes, it would remove what was to stay for months.
func parseRetention(text string) (time.Duration, error) {
	if capitalM.MatchString(text) {
		return 0, errors.New("a capital M could be months or minutes; write days, such as 180d, or min")
	}
	return parsePositiveDuration(text)
}
