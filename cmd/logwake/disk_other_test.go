//go:build !linux

package main

import "errors"

func limitFiles(int, int64) error { return errors.New("only Linux can limit another process's files") }
