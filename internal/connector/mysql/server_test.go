package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/connector/sqlwriter/writertest"
	"logwake/internal/testbed"
)

var notes = newTable("notes", 1, column("id", change.Int64), column("a", change.Text), column("b", change.Text))

func TestAChangeOfDefinitionCanBeRepeated(t *testing.T) {
	inEachWarehouse(t, func(t *testing.T, to warehouse) {
		later := newTable("memos", 1, notes.Columns[0], notes.Columns[2], notes.Columns[1], column("c", change.Text))
		e := writertest.Open(t, to.Writer("copy"))
		e.Load(notes, conformance.Encode(notes.Columns, row{"1", "was a", "was b"}))
		e.Take(later)
		alter := func() error {
			return e.Tx().Alter(t.Context(), connector.Target{Table: notes}, later, conformance.Encode(later.Columns[3:], row{"filled"}))
		}
		// The first try stops between the ALTER and the note that it is done.
		to.exec(`CREATE TRIGGER crash BEFORE INSERT ON _logwake_journal FOR EACH ROW
			IF NEW.progress LIKE '%%"next":1%%' THEN SIGNAL SQLSTATE '40001'; END IF`)
		require.Error(t, alter())
		e.Close()
		to.exec("DROP TRIGGER crash")
		for range 2 {
			e.Restart()
			e.Commit()
			require.NoError(t, alter())
		}
		e.Commit()
		require.Equal(t, "was b|was a|filled", to.text("SELECT concat_ws('|', a, b, c) FROM memos"))

		require.NoError(t, e.Tx().Create(t.Context(), connector.Target{Table: later, Staged: true}))
		e.Commit()
		for range 2 {
			e.Restart()
			require.NoError(t, e.Tx().Publish(t.Context(), later))
		}
		e.Commit()
		require.Nil(t, e.Read(later))
		require.False(t, e.Take(later)[later.Name].Foreign)
		require.Equal(t, "0", to.text("SELECT count(*) FROM _logwake_journal"))

		to.exec("DROP TABLE memos")
		require.ErrorContains(t, e.Refusal(later, change.Delta{Truncate: true}), "doesn't exist")
		to.exec("CREATE TABLE memos (id bigint PRIMARY KEY)")
		require.True(t, e.Take(later)[later.Name].Foreign)
	})
}

func writerAt(t *testing.T, url string) connector.Writer {
	writer, err := NewWriter(url, connector.WriterOptions{Pipeline: "copy"})
	require.NoError(t, err)
	t.Cleanup(writer.Close)
	return writer
}

func TestSetUpProblems(t *testing.T) {
	inEachWarehouse(t, func(t *testing.T, to warehouse) {
		url := to.server.URL(to.name)
		// MySQL makes itself a certificate that nobody has signed, and MariaDB has none.
		for _, wrong := range []string{strings.Replace(url, testbed.Password, "wrong", 1), url + "_missing", url + "?ssl-mode=verify_ca"} {
			_, err := writerAt(t, wrong).Open(t.Context())
			require.ErrorAs(t, err, new(*connector.Problem), wrong)
		}
		to.exec("REVOKE CREATE, DROP ON %s.* FROM %[1]s", to.name)
		require.Contains(t, writertest.Check(t, to.Writer("copy"), notes), "GRANT CREATE, DROP ON")
		_, err := to.Writer("copy").Open(t.Context())
		require.ErrorContains(t, err, "GRANT CREATE, DROP ON")
	})
	for _, url := range []string{"mysql://host", "mysql://host/db?tls=true", "mysql://host/db?ssl-mode=on", "mysql://u:secret#@host:x/db"} {
		_, err := NewWriter(url, connector.WriterOptions{})
		require.ErrorAs(t, err, new(*connector.Problem))
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestPipelinesStartAtOnce(t *testing.T) {
	inEachWarehouse(t, func(t *testing.T, to warehouse) { writertest.OpenAtOnce(t, to.Writer) })
}

func TestSilence(t *testing.T) {
	inEachWarehouse(t, func(t *testing.T, to warehouse) {
		proxy, err := testbed.StartProxy(to.server.Port)
		require.NoError(t, err)
		defer proxy.Close()
		to.exec(`CREATE TABLE notes (id bigint PRIMARY KEY, a text, b text);
			CREATE TRIGGER slow BEFORE INSERT ON notes FOR EACH ROW DO sleep(5 * (NEW.a = 'slow'))`)
		url := strings.Replace(to.server.URL(to.name), fmt.Sprint(":", to.server.Port), fmt.Sprint(":", proxy.Port), 1) + "?connect-timeout=1"
		writertest.OutlastSilence(t, writerAt(t, url), to.Writer("copy"), proxy.Deafen, notes, put(notes, row{"1", "slow", nil}), put(notes, row{"1", "quick", nil}))
	})
}
