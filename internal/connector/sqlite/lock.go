package sqlite

import (
	"context"
	"errors"
	"os"
	"syscall"

	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// fileLock is on a file beside the database, which stays: removing it would let two processes lock two files.
type fileLock struct{ *os.File }

func (d destination) Lock(_ context.Context, name string) (sqlwriter.Lock, error) {
	if problem := d.checkFile(); problem != nil {
		return nil, problem
	}
	file, err := os.OpenFile(d.realPath()+"-"+sqlwriter.Digest(name)[:12]+".lock", os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return fileLock{file}, nil
	}
	if file.Close(); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, connector.ErrTaken
	}
	return nil, err
}

func (fileLock) Ping(context.Context) error { return nil }

func (l fileLock) Release(context.Context) { l.Close() }

// Seize does nothing: no connection can be ended from outside, and one that is idle holds no lock.
func (s *session) Seize(context.Context, string) error { return nil }
