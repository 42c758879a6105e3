package postgres

import (
	"context"
	"fmt"
	"hash/fnv"

	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// lockKey returns the key of an advisory lock, which is of one database.
func lockKey(name string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte("logwake " + name))
	return int64(hash.Sum64() >> 1)
}

type advisoryLock struct{ *session }

func (d destination) Lock(ctx context.Context, name string) (sqlwriter.Lock, error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	row, err := simpleRow(ctx, s.conn.PgConn(),
		fmt.Sprintf("SET idle_session_timeout = %d; SELECT pg_try_advisory_lock(%d)", connector.LeaseTime.Milliseconds(), lockKey(name)))
	if err == nil && row[0] != "t" {
		err = connector.ErrTaken
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return advisoryLock{s}, nil
}

func (l advisoryLock) Ping(ctx context.Context) error { return l.conn.Ping(ctx) }

func (l advisoryLock) Release(ctx context.Context) {
	_, _ = l.Exec(ctx, "SELECT pg_advisory_unlock_all()")
	l.Close()
}

func (s *session) Seize(ctx context.Context, name string) error {
	err := s.conn.PgConn().Exec(ctx, fmt.Sprintf(`
		SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND objsubid = 1 AND classid::int8 << 32 | objid::int8 = %[1]d
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
		SELECT pg_advisory_lock(%[1]d)`, lockKey(name))).Close()
	if sqlState(err) == insufficientPrivilege {
		return &connector.Problem{
			Cause:  "another user's session at the destination is writing this pipeline",
			Remedy: fmt.Sprintf("stop that process; or GRANT pg_signal_backend TO %s;", s.role()),
		}
	}
	return err
}
