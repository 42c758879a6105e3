// Package cli is the command line: one file for each command, and the assembly of a process.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"logwake/internal/connector"
	"logwake/internal/duck"
)

// Connectors are the systems that a binary is built with.
type Connectors struct {
	Sources      connector.Sources
	Destinations connector.Destinations
	Replica      func(db *duck.DB, path, pipeline string, readOnly bool) Replica
}

// Replica is a destination inside the process, which queries can read.
type Replica interface {
	connector.Writer
	// Attach opens it, making it if need be, and returns the name of its catalog.
	Attach() (string, error)
	// Pipelines names the pipelines that have state in it.
	Pipelines() ([]string, error)
	// Conn is the connection that has its transaction.
	Conn() *duck.Conn
}

// failure is an error of a command that was called rightly. Any other is a wrong call or config.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// wrongCall is an error in the arguments or the config.
type wrongCall struct{ error }

func (w wrongCall) Unwrap() error { return w.error }

// action runs a command's work, whose errors are failures unless they say otherwise.
func action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := work(command.Context(), args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// Run runs a command line, and returns the exit status.
func Run(args []string, connectors Connectors) int {
	root := &cobra.Command{
		Use:           "logwake",
		Short:         "Keep a live copy of a database",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetArgs(args)
	root.AddCommand(
		runCommand(connectors), checkCommand(connectors), dropCommand(connectors), demoCommand(connectors),
		sqlCommand(connectors), statusCommand(), reloadCommand(), resolveCommand(), verifyCommand(), versionCommand(),
		pipelineCommand("pause", "Stop reading the source, also across restarts; its log is kept meanwhile", "paused"),
		pipelineCommand("resume", "Go on after a pause", "resumed"),
		pipelineCommand("sync", "Start a run now, of everything that has a schedule", "a run has begun; `logwake status` shows how it goes"),
	)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "logwake:", err)
	switch {
	case !errors.As(err, new(failure)):
		fmt.Fprintf(os.Stderr, "See %s --help.\n", command.CommandPath())
	case !errors.As(err, new(wrongCall)):
		return 1
	}
	return 2
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			build, _ := debug.ReadBuildInfo()
			fmt.Println("logwake", cmp.Or(build.Main.Version, "(devel)"), build.GoVersion)
		},
	}
}
