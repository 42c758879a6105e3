package postgres

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"logwake/internal/connector"
)

func TestReportSendsOnlyTheConfirmedPosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer theirs.Close()
		server := pgproto3.NewBackend(theirs, theirs)
		expect := func(confirmed pglogrepl.LSN, wantsReply bool) {
			t.Helper()
			received, err := server.Receive()
			require.NoError(t, err)
			update := received.(*pgproto3.CopyData).Data
			require.Equal(t, wire("r", confirmed, confirmed, confirmed), update[:25])
			require.Equal(t, wire(wantsReply), update[33:])
			time.Sleep(time.Second) // by the bubble's clock, until the reporter is idle
		}
		feed := connector.NewFeed(formatPosition(100, 1), connector.Limits{Changes: 10, Bytes: 1000})
		require.NoError(t, feed.Advance(t.Context(), formatPosition(900, 1)))
		require.NotNil(t, feed.Take())
		asked, stop := make(chan struct{}), make(chan struct{})
		go report(ours, feed, time.Hour, asked, stop)

		expect(100, false)
		asked <- struct{}{}
		expect(100, false)
		expect(100, true) // the heartbeat
		feed.Confirm(formatPosition(200, 1))
		expect(200, false)
		close(stop)
		expect(200, false)
	})
}
