package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

var events = change.TableName{Schema: "public", Name: "events"}

// withEvents is a file whose line 6 is a setting of the table events.
func withEvents(setting string) string {
	return shop + "    tables:\n      events:\n        " + setting + "\n"
}

func TestSettingsOfPolledTables(t *testing.T) {
	for setting, set := range map[string]func(*TableRule){
		"mode: CDC":                   func(*TableRule) {},
		"mode: Incremental":           func(r *TableRule) { r.Mode, r.Schedule = ModeIncremental, every("1m", time.Minute) },
		"mode: full":                  func(r *TableRule) { r.Mode, r.Schedule = ModeFull, every("1h", time.Hour) },
		"cursor: UpdatedAt":           func(r *TableRule) { r.Cursor = "UpdatedAt" },
		"cursor: no":                  func(r *TableRule) { r.Cursor = "no" },
		"overlap: 10 min":             func(r *TableRule) { r.Overlap = 10 * time.Minute },
		"keep: 90 days":               func(r *TableRule) { r.Keep = 90 * daily },
		"keep: 2W":                    func(r *TableRule) { r.Keep = 14 * daily },
		"keep: 30m":                   func(r *TableRule) { r.Keep = 30 * time.Minute },
		"detect_deletes: Yes":         func(r *TableRule) { r.DetectDeletes = daily },
		"detect_deletes: {}":          func(r *TableRule) { r.DetectDeletes = daily },
		"detect_deletes: {every: 6h}": func(r *TableRule) { r.DetectDeletes = 6 * time.Hour },
		"detect_deletes: 6h":          func(r *TableRule) { r.DetectDeletes = 6 * time.Hour },
		"detect_deletes: off":         func(*TableRule) {},
		"deliver: true":               func(r *TableRule) { r.Deliver = new(true) },
		`deliver: "No"`:               func(r *TableRule) { r.Deliver = new(false) },
	} {
		want, _ := mustLoad(t, withEvents("")).Pipelines[0].Rule(events)
		set(&want)
		p := mustLoad(t, withEvents(setting)).Pipelines[0]
		rule, _ := p.Rule(events)
		assert.Equal(t, want, rule, setting)
		assert.Equal(t, want.Mode != ModeCDC, p.Polls(), setting)
	}
}

func TestPolledTablesInherit(t *testing.T) {
	p := mustLoad(t, shop+`    schedule: 10m
    tables:
      public.*: {mode: incremental, cursor: updated_at, detect_deletes: true}
      public.events: {cursor: id, schedule: 30s, detect_deletes: false}
`).Pipelines[0]
	summary := func(name string) []any {
		rule, _ := p.Rule(change.TableName{Schema: "public", Name: name})
		return []any{rule.Mode, rule.Cursor, rule.Schedule.String(), rule.DetectDeletes}
	}
	assert.Equal(t, []any{ModeIncremental, "updated_at", "10m", daily}, summary("orders"))
	assert.Equal(t, []any{ModeIncremental, "id", "30s", time.Duration(0)}, summary("events"))
}

func TestModels(t *testing.T) {
	folder := t.TempDir()
	write(t, folder, "totals.sql", "\ufeffSELECT day, sum(cents)\r\nFROM paid GROUP BY day;\r\n")
	c, err := Load(write(t, folder, "logwake.yaml", shop+`    schedule: 5m
    tables:
      "*": {mode: full, deletes: skip}
    models:
      paid:
        sql: |
          SELECT *, doc->>'$.a: b' # 1
          FROM orders
        key: id
        deliver: no
      totals: {file: totals.sql, key: [day, region], as: sales.daily, deletes: soft}
      folded:
        sql: SELECT id, cents::text
          FROM paid
`))
	require.NoError(t, err)
	p := c.Pipelines[0]
	var got [][]any
	for _, m := range p.Models {
		rule := p.ModelRule(m, "public")
		got = append(got, []any{m.SQL, rule.As.String(), rule.Key, rule.Deletes, rule.Deliver})
		assert.Equal(t, ModeCDC, rule.Mode)
		assert.True(t, rule.Schedule.Continuous())
	}
	var unsaid *bool
	assert.Equal(t, [][]any{
		{"SELECT *, doc->>'$.a: b' # 1\nFROM orders", "public.paid", []string{"id"}, DeletesHard, new(false)},
		{"SELECT day, sum(cents)\nFROM paid GROUP BY day;\n", "sales.daily", []string{"day", "region"}, DeletesSoft, unsaid},
		{"SELECT id, cents::text FROM paid", "public.folded", []string(nil), DeletesHard, unsaid},
	}, got)
}

func TestMistakesInModesAndModels(t *testing.T) {
	const models = shop + "    models:\n      "
	for file, want := range map[string]string{
		withEvents("mode: incremantal"):             `:6: mode cannot be "incremantal": did you mean "incremental"`,
		withEvents("cursor:"):                       ":6: cursor has no value",
		withEvents("cursor: [updated_at, id]"):      ":6: cursor takes a single value",
		withEvents("overlap: 300"):                  `:6: overlap cannot be "300": write a duration`,
		withEvents("overlap: 0"):                    ":6: .*above zero",
		withEvents("keep: 3 months"):                ":6: keep cannot be .*30d",
		withEvents("keep: 6M"):                      ":6: .*months or minutes",
		withEvents("history: {keep: 6M}"):           ":6: .*months or minutes",
		withEvents("detect_deletes:"):               ":6: detect_deletes has no value",
		withEvents("detect_deletes: often"):         ":6: .*write true, false, or how often",
		withEvents("detect_deletes: {every: 0s}"):   ":6: every cannot be .*above zero",
		withEvents("detect_deletes: {evry: 1h}"):    `:6: unknown key "evry" in detect_deletes; did you mean "every"`,
		withEvents("detect-deletes: true"):          `:6: .*did you mean "detect_deletes"`,
		withEvents("deliver: maybe"):                ":6: .*write true or false",
		withEvents("schedule: soon"):                ":6: schedule cannot be",
		models + "- m":                              ":4: models must hold lines of",
		models + "m:":                               `:5: model "m" needs either "sql" or "file"`,
		models + "m: FROM a":                        `:5: model "m" needs either "sql" or "file"`,
		models + "m: {sql: FROM a, file: m.sql}":    `:5: model "m" needs either`,
		models + "m: {sql: ''}":                     ":5: sql has no value",
		models + "m: {file: m.sql}":                 `:5: file cannot be "m.sql": .*no such file`,
		models + "m: {sql: FROM a, cursor: id}":     `:5: unknown key "cursor" in model "m"`,
		models + "m: {sql: FROM a, key: []}":        ":5: key is empty",
		models + "m: {sql: FROM a, key: [id, id]}":  ":5: .*in the key already",
		models + "m: {sql: SELECT id, x FROM a}":    `:5: unknown key "x FROM a" in model "m"`,
		models + "sales.m: {sql: FROM a}":           ":5: .*has a dot.*`as:`",
		models + "m: {sql: a}\n      M: {sql: b}\n": `:6: model "M" differs from another only in case`,
	} {
		_, err := load(t, file)
		if assert.Error(t, err, file) {
			assert.Regexp(t, `logwake\.yaml`+want, err.Error())
		}
	}
}
