package mysql

import (
	"context"
	"errors"
	"fmt"

	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// lockName returns the literal for a lock of this database: the server has one set of names.
func (d destination) lockName(name string) string {
	return literal("logwake " + sqlwriter.Digest(d.config.DBName, name))
}

func (s *session) getLock(ctx context.Context, name string, seconds int) (bool, error) {
	rows, err := sqlwriter.Strings(ctx, s, "SELECT GET_LOCK(%s, %d)", s.lockName(name), seconds)
	return err == nil && rows[0][0] == "1", err
}

type namedLock struct{ *session }

func (d destination) Lock(ctx context.Context, name string) (sqlwriter.Lock, error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	s.Defer(fmt.Sprintf("SET wait_timeout = %.0f", connector.LeaseTime.Seconds()))
	got, err := s.getLock(ctx, name, 0)
	if got {
		return namedLock{s}, nil
	}
	if s.Close(); err == nil {
		err = connector.ErrTaken
	}
	return nil, err
}

func (l namedLock) Ping(ctx context.Context) error {
	_, err := l.Exec(ctx, "DO 0")
	return err
}

func (l namedLock) Release(ctx context.Context) {
	_, _ = l.Exec(ctx, "DO RELEASE_ALL_LOCKS()")
	l.Close()
}

var errStillThere = errors.New("the pipeline's last session at the destination is still rolling back")

func (s *session) Seize(ctx context.Context, name string) error {
	holder, err := sqlwriter.Strings(ctx, s, "SELECT IS_USED_LOCK(%s)", s.lockName(name))
	if err != nil {
		return err
	}
	if id := holder[0][0]; id != "" {
		// Any other error means that it has just gone, or shows again below.
		if _, err := s.Exec(ctx, "KILL CONNECTION "+id); number(err) == killDenied {
			return &connector.Problem{Cause: "another user's session at the destination is writing this pipeline", Remedy: "stop that process; or KILL " + id + ";"}
		}
	}
	got, err := s.getLock(ctx, name, 30)
	if err == nil && !got {
		return errStillThere
	}
	return err
}
