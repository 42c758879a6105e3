// Package testbed starts real, throwaway servers on loopback, for tests, benchmarks and the demo.
package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

// Installation is a folder of PostgreSQL's programs.
type Installation struct {
	Bin     string
	Version int
}

// Installations lists one installation of each supported PostgreSQL version on the machine, oldest
// first. It looks where scripts/install-servers puts them, where Debian does, and on the PATH.
// LOGWAKE_POSTGRES_BIN names a folder to use in place of them all.
var Installations = sync.OnceValues(func() ([]Installation, error) {
	var found []Installation
	for _, pattern := range searchPatterns() {
		matches, _ := filepath.Glob(pattern)
		for _, postgres := range matches {
			// The server's user may be unable to reach the link, though it can reach what that points to.
			postgres, _ = filepath.EvalSymlinks(postgres)
			installation := Installation{Bin: filepath.Dir(postgres)}
			banner, _ := exec.Command(postgres, "--version").Output()
			_, _ = fmt.Sscanf(string(banner), "postgres (PostgreSQL) %d", &installation.Version)
			if installation.Version >= 14 {
				found = append(found, installation)
			}
		}
	}
	if len(found) == 0 {
		return nil, errors.New("found no PostgreSQL 14 or later: install it, or run scripts/install-servers postgresql-18 in a checkout")
	}
	slices.SortStableFunc(found, func(a, b Installation) int { return cmp.Compare(a.Version, b.Version) })
	return slices.CompactFunc(found, func(a, b Installation) bool { return a.Version == b.Version }), nil
})

func searchPatterns() []string {
	if bin := os.Getenv("LOGWAKE_POSTGRES_BIN"); bin != "" {
		return []string{filepath.Join(bin, "postgres")}
	}
	patterns := append(inCheckout("postgresql-*", "postgres"), "/usr/lib/postgresql/*/bin/postgres")
	if postgres, err := exec.LookPath("postgres"); err == nil {
		patterns = append(patterns, postgres)
	}
	return patterns
}

// inCheckout returns the pattern of a program that scripts/install-servers put in a folder, if we are in a checkout.
func inCheckout(folder, program string) []string {
	// Tests run in their package's folder, somewhere below the checkout.
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "scripts", "install-servers")); err == nil {
			return []string{filepath.Join(dir, ".tools", folder, "bin", program)}
		}
	}
	return nil
}

// findBin returns the folder of a program that scripts/install-servers installs by the given name,
// or that is on the PATH.
func findBin(name, program string) (string, error) {
	patterns := inCheckout(name+"*", program)
	if path, err := exec.LookPath(program); err == nil {
		patterns = append(patterns, path)
	}
	for _, pattern := range patterns {
		if matches, _ := filepath.Glob(pattern); len(matches) > 0 {
			path, err := filepath.EvalSymlinks(matches[len(matches)-1])
			return filepath.Dir(path), err
		}
	}
	return "", fmt.Errorf("found no %s: install it, or run scripts/install-servers %s in a checkout", program, name)
}

// Version picks an installation.
type Version int

// Any other Version is that major version exactly.
const (
	Newest Version = 0
	Oldest Version = -1
)

func (v Version) String() string {
	return cmp.Or(map[Version]string{Newest: "newest", Oldest: "oldest"}[v], strconv.Itoa(int(v)))
}

func (v Version) find() (Installation, error) {
	all, err := Installations()
	switch {
	case err != nil:
		return Installation{}, err
	case v == Newest:
		return all[len(all)-1], nil
	case v == Oldest:
		return all[0], nil
	}
	i := slices.IndexFunc(all, func(installation Installation) bool { return installation.Version == int(v) })
	if i < 0 {
		return Installation{}, fmt.Errorf("PostgreSQL %d is not installed: run scripts/install-servers postgresql-%[1]d", int(v))
	}
	return all[i], nil
}
