package config

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const awkward = `p@ss/w#r%d "q' +?:&${X}é`

func TestASecretReachesTheDriverUnchanged(t *testing.T) {
	t.Setenv("PASS", awkward)
	t.Setenv("LOGIN", "cdc:"+awkward)
	t.Setenv("HOST", "db:6543")
	t.Setenv("WHOLE", "postgres://"+url.UserPassword("cdc", awkward).String()+"@db:6543/shop")
	folder := t.TempDir()
	write(t, folder, "pass.txt", awkward+"\r\n")
	write(t, folder, "db.properties", "db.password = "+awkward+"\n")
	write(t, folder, ".env", "\ufeffPASS=overridden\r\nexport DB_NAME='shop'\r\n")
	for _, from := range []string{
		"postgres://cdc:${PASS}@db:6543/shop",
		"postgres://${UNSET_USER:-cdc}:${env:PASS}@${HOST}/${DB_NAME}",
		"postgres://${LOGIN}@db:${UNSET_PORT:-6543}/shop",
		"postgres://cdc@db:6543/shop?password=${secrets:PASS}&${UNSET_OPTIONS:-sslmode=disable}",
		"postgres://cdc:${file:pass.txt}@db:6543,standby:6544/shop",
		"postgres://cdc:${file:db.properties:db.password}@db:6543/shop",
		"${WHOLE}",
		"${WHOLE}?sslmode=disable",
	} {
		c, err := Load(write(t, folder, "logwake.yaml", "pipelines:\n  shop:\n    from: "+from))
		require.NoError(t, err, from)
		source := c.Pipelines[0].From
		parsed, err := pgconn.ParseConfig(source)
		require.NoError(t, err, from)
		assert.Equal(t, []any{"cdc", awkward, "db", uint16(6543), "shop"},
			[]any{parsed.User, parsed.Password, parsed.Host, parsed.Port, parsed.Database}, from)
		assert.Regexp(t, `^postgres://cdc@db:6543(,standby:6544)?/shop$`, Describe(source))
		assert.Equal(t, `*** "***" *** ***`, c.Redact(fmt.Sprintf("%s %[1]q %s %s", awkward, url.QueryEscape(awkward), url.PathEscape(awkward))), from)
	}
}

func TestRedact(t *testing.T) {
	t.Setenv("HOOK", "https://hooks.example.com/services/T000/B000/XXXX")
	t.Setenv("HOST", "db.example.com")
	t.Setenv("DATABASE", "hidden_db")
	c := mustLoad(t, `
server: {keys: {read: [reader-key]}}
alerts: {webhook: "${HOOK}"}
pipelines: {shop: {from: "postgres://cdc:db@${HOST}/${secrets:DATABASE}"}}`)
	for text, want := range map[string]string{
		c.Pipelines[0].From:               "postgres://cdc:***@db.example.com/***",
		"Bearer reader-key":               "Bearer ***",
		"Post " + c.Alerts.Webhook:        "Post ***",
		"/services/T000/B000/XXXX":        "***",
		"x://h/?a=1&sslpassword=pw&b=2":   "x://h/?a=1&sslpassword=***&b=2",
		"http://127.0.0.1:8090/a@b is up": "http://127.0.0.1:8090/a@b is up",
	} {
		assert.Equal(t, want, c.Redact(text))
	}
}

func TestNoErrorShowsASecret(t *testing.T) {
	t.Setenv("PASS", "hunter2")
	for _, source := range []string{
		"postgres://u:hunter2%zz@db/shop", "postgres://u:12/hunter2@db/shop", "postgres://u:#hunter2@db/shop",
		"postgres://u:12?hunter2@db/shop", "postgres://u:hunter2@db:port/shop", "postgres://u:hunter2",
		"mysql://u:hunter2@db", "host=db password=hunter2", "postgres:/u:hunter2@db", "u:hunter2@db/shop",
	} {
		_, err := FromArgs(source, source, []string{source + ".a.b"})
		require.Error(t, err, source)
		assert.NotContains(t, err.Error()+Describe(source), "hunter2")
	}
	const source = "postgres://u:hunter2@db/shop"
	for _, file := range []string{
		"pipelines:\n  shop:\n    from: " + source + "\n   to: [\n",
		"pipelines:\n  shop:\n    from: \"" + source + "\n",
		"pipelines:\n  shop:\n    from:" + source + "\n",
		"pipelines: {shop: {form:" + source + "}}",
		"pipelines: {" + source + "}",
		shop + "    chunk_rows: ${PASS}\n    on_gap: ${PASS}\n    to: ${PASS}\n    ready_lag: " + source,
		shop + "    tables:\n      ${PASS}.a.b:\n",
		shop + "    slot: ${UNSET_NAME}\n",
		shop + "server:\n  keys:\n    read: *hunter2\n",
		shop + "server:\n  keys:\n    read:hunter2\n",
	} {
		folder := t.TempDir()
		write(t, folder, ".env", "OTHER='hunter2\n")
		_, err := Load(write(t, folder, "logwake.yaml", file))
		require.Error(t, err, file)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
