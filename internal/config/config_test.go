package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// shop is the least file. Lines added to it, indented by four, start at line 4.
const shop = "pipelines:\n  shop:\n    from: postgres://db/shop\n"

func write(t *testing.T, folder, name, text string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func load(t *testing.T, text string) (*Config, error) {
	t.Helper()
	return Load(write(t, t.TempDir(), "logwake.yaml", text))
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	c, err := load(t, text)
	require.NoError(t, err)
	return c
}

func TestArgumentsFillTheSameConfigAsAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	fromFile, err := Load(write(t, ".", "logwake.yaml", "pipelines: {default: {from: 'postgres://db/shop', to: r.duckdb}}"))
	require.NoError(t, err)
	fromArgs, err := FromArgs("postgres://db/shop", "r.duckdb", nil)
	require.NoError(t, err)
	assert.Equal(t, fromFile, fromArgs)

	folder, _ := os.Getwd()
	assert.Equal(t, Server{HTTP: "127.0.0.1:8090", DataDir: folder + "/.logwake"}, fromArgs.Server)
	want := &Pipeline{
		Name: "default", From: "postgres://db/shop", To: "duckdb:" + folder + "/r.duckdb", Enabled: true,
		ReadyLag: 2 * time.Second, ChunkRows: 500_000, OnGap: OnGapReload, OnSchemaChange: SchemaFollow,
	}
	want.Batch.MaxChanges, want.RetainedWAL.Warn, want.RetainedWAL.Critical = 200_000, 1e9, 5e9
	assert.Equal(t, []*Pipeline{want}, fromArgs.Pipelines)
}

const everyKey = `# A comment.
server:
  http: off
  keys: {read: [reader], write: writer}
  tls: {cert: tls/a.crt, key: /etc/a.key}
  data_dir: data
  memory: 1 GiB
alerts:
  webhook: https://hooks.example.com/T1
pipelines:
  shop: &base
    from: postgres://db/shop
    to: "memory:"
    enabled: no
    ready_lag: 5min
    batch: {max_changes: 1_000, max_age: 1h 30m}
    chunk_rows: ${UNSET_CHUNK_ROWS:-010}
    slot: shop_cdc
    publication: Shop
    on_gap: STOP
    on_schema_change: Hold
    retained_wal: {warn: 1.5GB, critical: 2gb, limit: 1TB}
    verify: {every: 30d}
  again:
    slot: other
    <<: *base
    to: duckdb:copy.db
    verify: off
`

func TestEveryKeyHoweverTheFileIsSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain":           everyKey,
		"CRLF":            strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + everyKey,
		"UTF-16":          utf16,
		"markers":         "%YAML 1.2\n---\n" + everyKey + "...\n",
		"off as false":    strings.ReplaceAll(everyKey, ": off", ": false"),
		"off quoted":      strings.ReplaceAll(everyKey, ": off", `: "OFF"`),
		"trailing spaces": strings.ReplaceAll(everyKey, "\n", " \n"),
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			c, err := Load(write(t, folder, "logwake.yaml", text))
			require.NoError(t, err)

			server := Server{TLS: TLS{Cert: folder + "/tls/a.crt", Key: "/etc/a.key"}, DataDir: folder + "/data", Memory: 1 << 30}
			server.Keys.Read, server.Keys.Write = []string{"reader"}, []string{"writer"}
			assert.Equal(t, server, c.Server)
			assert.Equal(t, "https://hooks.example.com/T1", c.Alerts.Webhook)

			first := Pipeline{
				Name: "shop", From: "postgres://db/shop", To: "memory:", ReadyLag: 5 * time.Minute, ChunkRows: 10,
				Slot: "shop_cdc", Publication: "Shop", OnGap: OnGapStop, OnSchemaChange: SchemaHold,
			}
			first.Batch.MaxChanges, first.Batch.MaxAge = 1000, 90*time.Minute
			first.RetainedWAL.Warn, first.RetainedWAL.Critical, first.RetainedWAL.Limit = 1.5e9, 2e9, 1e12
			second := first
			second.Name, second.Slot, second.To = "again", "other", "duckdb:"+folder+"/copy.db"
			first.Verify.Every, first.Verify.Repair = 30*24*time.Hour, true
			assert.Equal(t, []*Pipeline{&first, &second}, c.Pipelines)
		})
	}
}

func TestMistakesNameTheirLineAndCause(t *testing.T) {
	slotted := "    from: postgres://%s\n    to: a.duckdb\n    slot: s\n"
	for _, test := range []struct{ file, want string }{
		{"", ":1: there is no pipeline"},
		{"# nothing\n", ":1: there is no pipeline"},
		{"pipeline:\n", `:1: unknown key "pipeline" in the file; did you mean "pipelines"?`},
		{"pipelines:\n  - shop\n", ":1: pipelines must hold lines of"},
		{"pipelines:\n  shop:\n", `:2: pipeline "shop" needs "from"`},
		{"pipelines:\n  my shop: {from: 'postgres://db'}\n", ":2: the pipeline name"},
		{"pipelines:\n\tshop:\n\t\tfrom: x\n", ":2: not valid YAML.*spaces, not tabs"},
		{"pipelines:\n  a:\n" + fmt.Sprintf(slotted, "u@db/x") + "  b:\n" + fmt.Sprintf(slotted, "v@db/y"), ":6: .*same slot"},
		{shop + "  SHOP: {from: 'postgres://db'}\n", ":4: .*differ only in case"},
		{shop + "    form: x\n", `:4: unknown key "form" in pipeline "shop"; did you mean "from"?`},
		{shop + "    interval: 5m\n", `:4: unknown key "interval".*use one of: batch,`},
		{shop + "    from: postgres://other\n", `:4: the key "from" is already on line 3`},
		{shop + "    to:\n", ":4: the destination has no value"},
		{shop + "    to: memory:\n", `:4: .*quotes`},
		{shop + "    to: memory:\n    chunk_rows: 5\n", `:4: .*quotes`},
		{shop + "    to: a.csv\n", ":4: the destination: write FILE.duckdb"},
		{shop + "    to: s3://bucket/a.duckdb\n", ":4: the destination: s3:// is not supported"},
		{shop + "    slot: shop\n", ":2: .*trial on a temporary slot"},
		{shop + "    slot: Shop-1\n", ":4: .*lower-case letters"},
		{shop + "    ready_lag: 5\n", `:4: ready_lag cannot be "5": write a duration`},
		{shop + "    ready_lag: -5s\n", ":4: .*write a duration"},
		{shop + "    ready_lag: 99999999w\n", ":4: .*shorter"},
		{shop + "    chunk_rows: 0\n", ":4: .*whole number"},
		{shop + "    chunk_rows: 1.000\n", ":4: .*whole number"},
		{shop + "    chunk_rows: [1]\n", ":4: chunk_rows takes a single value"},
		{shop + "    chunk_rows: ${UNSET_ROWS}\n", ":4: chunk_rows: UNSET_ROWS is not set"},
		{shop + "    chunk_rows: ${vault:x}\n", `:4: chunk_rows: write \${NAME}`},
		{shop + "    on_gap: relaod\n", `:4: .*did you mean "reload"`},
		{shop + "    retained_wal: {warn: 9GB}\n", ":4: .*above critical"},
		{shop + "    tables:\n", ":4: tables is empty"},
		{shop + "    tables: [a.b.c]\n", ":4: .*SCHEMA.TABLE"},
		{shop + "    tables:\n      *.orders:\n", ":5: .*quotes around"},
		{shop + "    tables:\n      \"a b\".c:\n", ":5: .*single quotes"},
		{shop + "    tables:\n      a.*: {as: b}\n", ":5: .*cannot be renamed"},
		{shop + "    tables:\n      a: {mode: snapshot}\n", ":5: .*use one of: cdc, incremental, full, off"},
		{shop + "    tables:\n      a: {deletes: sof}\n", ":5: .*soft"},
		{shop + "    tables:\n      a.*: {mode: off}\n      a.b:\n", ":6: a wider pattern turns this table off"},
		{shop + "server: {memory: 100MB}\n", ":4: .*at least 256MB"},
		{shop + "server:\n  memory: 1,5GB\n", ":5: .*write a size"},
		{shop + "server: {http: 8090}\n", ":4: .*127.0.0.1:8090"},
		{shop + "server: {tls: on}\n", `:4: .*write "off"`},
		{shop + "server: {tls: {cert: a}}\n", ":4: tls needs both"},
		{shop + "server:\n  keys:\n    read: [${KEY}]\n", ":6: .*put quotes around"},
		{"server:\n  http:\u00a0off\n  memory: 1GB\n", ":2: .*no-break space"},
		{shop + "---\n" + shop, ":5: a second YAML document"},
		{shop + "# caf\xe9\n", ":4: this is not UTF-8"},
		{shop + strings.Repeat("#\n", maxFileBytes), " is larger than the limit"},
		{"a: " + strings.Repeat("[", 100_000), ":1: values are nested"},
		{strings.Repeat("- ", 100_000), ":1: values are nested"},
	} {
		_, err := load(t, test.file)
		if assert.Error(t, err, test.want) {
			assert.Regexp(t, `logwake\.yaml`+test.want, err.Error())
		}
	}
}

func TestMistakesAreReportedTogether(t *testing.T) {
	_, err := load(t, shop+"    chunk_row: 1\n    ready_lag: soon\nserver:\n  memory: lots\n")
	assert.Regexp(t, `^.*:4: .*\n.*:5: .*\n.*:7: .*$`, err)
}

func TestAliasBombIsRefused(t *testing.T) {
	for _, level := range []string{"a%d: &a%[1]d [*a%d, *a%[2]d]\n", "a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n"} {
		bomb := "a0: &a0 {x: y}\n"
		for i := range 100 {
			bomb += fmt.Sprintf(level, i+1, i)
		}
		_, err := load(t, bomb)
		assert.ErrorContains(t, err, "aliases expand to more than")
	}
}

func TestWrongArguments(t *testing.T) {
	_, err := FromArgs("replica.duckdb", "postgres://db/shop", nil)
	assert.ErrorContains(t, err, "the source comes first")
	_, err = FromArgs("oracle://db/shop", "", nil)
	assert.EqualError(t, err, "the source: oracle:// is not supported here; write "+sourceForms)
	_, err = FromArgs("postgres://db/shop", "", []string{""})
	assert.EqualError(t, err, "a table pattern has no value")
}

func TestExposure(t *testing.T) {
	var s Server
	for address, local := range map[string]bool{
		"off": true, "127.0.0.1:1": true, "localhost:1": true, "[::1]:1": true,
		":1": false, "0.0.0.0:1": false, "db.example.com:1": false,
	} {
		require.NoError(t, s.SetHTTP(address))
		assert.Equal(t, local, s.CheckExposure() == nil, address)
	}
	s.HTTP, s.Keys.Read = ":1", []string{"key"}
	assert.ErrorContains(t, s.CheckExposure(), "server.tls")
	s.TLS.Off = true
	assert.NoError(t, s.CheckExposure())
}

func TestNearest(t *testing.T) {
	known := []string{"id", "orders", "order_items", "public.customers"}
	for word, want := range map[string]string{"ordres": "orders", "ID": "id", "public.customer": "public.customers", "xy": "", "invoices": ""} {
		assert.Equal(t, want, Nearest(word, known), word)
	}
}

func TestDocumentedFilesLoad(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	readme, _ := filepath.Glob("../../README.md")
	blocks := regexp.MustCompile("(?ms)^ *```yaml\n(.*?)^ *```")
	variables := regexp.MustCompile(`\$\{(?:env:|secrets:)?(\w+)\}`)
	loaded := 0
	for _, page := range append(pages, readme...) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range blocks.FindAllStringSubmatch(string(text), -1) {
			if !strings.Contains(block[1], "pipelines:") {
				continue
			}
			for _, variable := range variables.FindAllStringSubmatch(block[1], -1) {
				// It does for a whole source URL, a password or a key.
				t.Setenv(variable[1], "postgres://db/shop")
			}
			_, err := load(t, block[1])
			assert.NoError(t, err, page)
			loaded++
		}
	}
	assert.Positive(t, loaded)
}
