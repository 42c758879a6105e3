package main

import "golang.org/x/sys/unix"

// limitFiles makes a process's writes fail beyond some size of file, as on a full disk. Zero lifts the limit.
func limitFiles(pid int, size int64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if size > 0 {
		limit.Cur = uint64(size)
	}
	return unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil)
}
