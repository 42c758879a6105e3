package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

// Password is the password of every server's superuser, and of the users that this package makes.
const Password = "throwaway"

// server is a process with a temporary folder and a loopback port.
type server struct {
	Port int

	bin, program            string
	args, env               []string
	stopSignal, crashSignal syscall.Signal
	// ready fails until the server can be used.
	ready func(context.Context) error

	dir       string
	owner     *syscall.Credential // nil unless we are root, whom servers refuse
	process   *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

// launch gives the server a folder and a port, and takes the steps that start it. If one fails, nothing is left.
func (s *server) launch(steps ...func() error) error {
	for _, step := range append([]func() error{s.reserve}, steps...) {
		if err := step(); err != nil {
			s.Close()
			return err
		}
	}
	return nil
}

func (s *server) reserve() (err error) {
	if s.Port, err = FreePort(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "logwake-"+s.program+"-"); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	return s.own(s.dir)
}

func (s *server) write(name string, content []byte) error {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return s.own(path)
}

func (s *server) own(path string) error {
	if s.owner == nil {
		return nil
	}
	return os.Chown(path, int(s.owner.Uid), int(s.owner.Gid))
}

func (s *server) nextDatabase() string { return fmt.Sprint("db", s.databases.Add(1)) }

// Command prepares one of the installation's programs, such as pgbench, to run as the server's
// user in the server's folder. It is in a process group of its own, out of reach of Ctrl-C.
func (s *server) Command(program string, args ...string) *exec.Cmd {
	return s.commandFrom(s.bin, program, args...)
}

func (s *server) commandFrom(bin, program string, args ...string) *exec.Cmd {
	path := filepath.Join(bin, program)
	if _, err := os.Stat(path); err != nil {
		path = filepath.Join(bin, "..", "sbin", program)
	}
	command := exec.Command(path, args...)
	command.Dir = s.dir
	command.Env = append(command.Environ(), s.env...)
	command.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Setpgid: true}
	endWithParent(command.SysProcAttr, s.crashSignal)
	return command
}

func (s *server) run(program string, args ...string) error {
	if output, err := s.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// Start starts a server that was stopped, on the same port, and waits until it can be used.
func (s *server) Start() error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := s.Command(s.program, s.args...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		if err = s.ready(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-exited:
			return fmt.Errorf("%s exited:\n%s", s.program, s.Log())
		case <-ctx.Done():
			return fmt.Errorf("%s did not start: %w\n%s", s.program, err, s.Log())
		}
	}
}

// Stop shuts the server down cleanly, keeping its data.
func (s *server) Stop() { s.signal(s.stopSignal) }

// Crash stops the server without a checkpoint, keeping its data.
func (s *server) Crash() { s.signal(s.crashSignal) }

func (s *server) signal(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Process.Signal(signal)
		<-s.exited
		s.process = nil
	}
}

// Close stops the server and deletes its data.
func (s *server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}

// Log returns what the server has logged.
func (s *server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}
