package main

import "golang.org/x/sys/unix"

// setDiskFull makes every write of a process to a file fail, or work again.
func setDiskFull(pid int, full bool) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if full {
		limit.Cur = 1
	}
	return unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil)
}
