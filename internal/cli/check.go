package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"logwake/internal/connector"
	"logwake/internal/pipeline"
)

func checkCommand(connectors Connectors) *cobra.Command {
	var s settings
	command := &cobra.Command{
		Use:   "check [SOURCE [DESTINATION]]",
		Short: "Report every set-up problem, each with its fix; change nothing",
		RunE: action(func(ctx context.Context, args []string) error {
			settings, err := s.load(args)
			if err != nil {
				return err
			}
			p, err := assemble(connectors, settings, s.logFormat, toLook)
			if err != nil {
				return err
			}
			defer p.close()
			listener, problems, err := p.listen()
			if err != nil {
				return err
			}
			if listener != nil {
				listener.Close()
			}
			tables := 0
			for _, findings := range p.checkAll(ctx) {
				if findings.Unreachable != nil {
					problems = append(problems, &connector.Problem{Cause: findings.Unreachable.Error()})
				}
				problems, tables = append(problems, findings.Problems...), tables+len(findings.Names)
			}
			if err := p.printProblems(os.Stdout, problems); err != nil {
				return err
			}
			fmt.Printf("ok: ready to copy %s\n", english.Plural(tables, "table", ""))
			return nil
		}),
	}
	s.bind(command)
	return command
}

// checkAll checks every pipeline. Where there are several, each problem names its own.
func (p *process) checkAll(ctx context.Context) []*pipeline.Findings {
	all := make([]*pipeline.Findings, len(p.pipelines))
	var checks sync.WaitGroup
	for i, m := range p.pipelines {
		checks.Go(func() { all[i] = m.Check(ctx) })
	}
	checks.Wait()
	owners := map[[2]string]string{}
	for i, m := range p.pipelines {
		for _, name := range all[i].Names {
			key := [2]string{replicaPath(m.config), name.String()}
			if owner := owners[key]; owner != "" {
				all[i].Problems = append(all[i].Problems, &connector.Problem{
					Cause:  fmt.Sprintf("the pipeline %s delivers %s to the same replica", owner, name),
					Remedy: "give one of them another name with `as:`, or another replica",
				})
			}
			owners[key] = m.config.Name
		}
		for j, problem := range all[i].Problems {
			if len(p.pipelines) > 1 {
				all[i].Problems[j] = new(*problem)
				all[i].Problems[j].Cause = m.config.Name + ": " + problem.Cause
			}
		}
	}
	return all
}

// printProblems prints the problems, gravest last, and returns an error unless all are warnings.
func (p *process) printProblems(out io.Writer, problems []*connector.Problem) error {
	labels := map[connector.Severity]string{connector.Warning: "warning", connector.Hold: "held", connector.Blocker: "error", connector.Stop: "error"}
	order := []string{"warning", "held", "error"}
	slices.SortStableFunc(problems, func(a, b *connector.Problem) int {
		return slices.Index(order, labels[a.Severity]) - slices.Index(order, labels[b.Severity])
	})
	grave, config := 0, false
	for _, problem := range problems {
		fmt.Fprintf(out, "%s: %s\n\n", labels[problem.Severity], p.config.Redact(problem.Error()))
		if problem.Severity != connector.Warning {
			grave, config = grave+1, config || problem.InConfig
		}
	}
	if grave == 0 {
		return nil
	}
	err := errors.New(english.Plural(grave, "problem", "") + " to mend; nothing was changed")
	if config {
		return wrongCall{err}
	}
	return err
}

// listen opens the HTTP port, if there is to be one.
func (p *process) listen() (net.Listener, []*connector.Problem, error) {
	server := p.config.Server
	if server.HTTP == "" {
		return nil, nil, nil
	}
	if err := server.CheckExposure(); err != nil {
		return nil, nil, wrongCall{err}
	}
	var secure *tls.Config
	if server.TLS.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(server.TLS.Cert, server.TLS.Key)
		if err != nil {
			return nil, []*connector.Problem{{Cause: "the server's certificate cannot be used: " + err.Error(), Remedy: "correct server.tls", InConfig: true}}, nil
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	listener, err := net.Listen("tcp", server.HTTP)
	if err != nil {
		problem := &connector.Problem{Cause: err.Error(), Remedy: "name another address with --http, or pass --http off"}
		if errors.Is(err, syscall.EADDRINUSE) {
			problem.Cause = "the address " + server.HTTP + " is in use, perhaps by another Logwake"
		}
		return nil, []*connector.Problem{problem}, nil
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil, nil
}
