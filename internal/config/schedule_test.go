package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhenTheNextRunIsDue(t *testing.T) {
	// A Friday, at 10:02 in UTC, as a machine in another zone has it.
	began := time.Date(2025, 3, 7, 19, 2, 0, 0, time.FixedZone("", 9*60*60))
	for written, want := range map[string]string{
		"5m":                                 "Fri 7 10:07",
		"5 minutes":                          "Fri 7 10:07",
		"1H30M":                              "Fri 7 11:32",
		"1d":                                 "Sat 8 10:02",
		`"*/5 * * * *"`:                      "Fri 7 10:05",
		"0 2 * * *":                          "Sat 8 02:00",
		"00  02  *  *  *  # nightly":         "Sat 8 02:00",
		"30 6 * * MON-FRI":                   "Mon 10 06:30",
		"0 0 * * 0":                          "Sun 9 00:00",
		"0 0 * * 7":                          "Sun 9 00:00",
		"0 0 * * 3,7":                        "Sun 9 00:00",
		"0 0 * * 6-7":                        "Sat 8 00:00",
		"0 7 7 * *":                          "Mon 7 07:00",
		`"@daily"`:                           "Sat 8 00:00",
		`"@every 7m"`:                        "Fri 7 10:09",
		"CRON_TZ=America/New_York 0 9 * * *": "Fri 7 14:00",
		"TZ=America/New_York 0 9 * * sun":    "Sun 9 13:00", // the clocks have gone forward
	} {
		c, err := load(t, shop+"    schedule: "+written+"\n")
		require.NoError(t, err, written)
		schedule := c.Pipelines[0].Schedule
		assert.False(t, schedule.Continuous(), written)
		assert.Equal(t, want, schedule.Next(began).UTC().Format("Mon 2 15:04"), written)
	}
	assert.True(t, mustLoad(t, shop+"    schedule: Continuous\n").Pipelines[0].Schedule.Continuous())
}

func TestMistakesInASchedule(t *testing.T) {
	const forms = ": write continuous, an interval such as 5m, or a cron line of five fields"
	for written, want := range map[string]string{
		"5":                         `schedule cannot be "5"` + forms,
		"0s":                        forms,
		"nightly":                   forms,
		"every 5 minutes":           forms,
		"0 2 * *":                   forms,
		"0 0 2 * * *":               forms,
		"60 * * * *":                forms,
		"0 0 * * 8":                 forms,
		"0 0 30 2 *":                "that some day matches",
		"TZ=UTC":                    forms,
		"TZ=Mars/Olympus 0 2 * * *": forms,
		"*/5 * * * *":               "put quotes around",
		"* * * * *":                 "put quotes around",
		"@daily":                    "put quotes around",
		"*/5 * * * * # often":       "put quotes around",
		"{every: 5m}":               "schedule takes a single value",
		"":                          "schedule has no value",
	} {
		_, err := load(t, shop+"    schedule: "+written+"\n")
		if assert.Error(t, err, written) {
			assert.Regexp(t, `^[^\n]*logwake\.yaml:4: [^\n]*`+want, err.Error(), written)
		}
	}
}
