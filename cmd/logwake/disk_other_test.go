//go:build !linux

package main

import "errors"

func setDiskFull(int, bool) error { return errors.New("only Linux can limit another process's files") }
