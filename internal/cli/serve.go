package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"logwake/internal/connector"
	"logwake/internal/query"
	"logwake/internal/server/httpapi"
)

// listen opens the HTTP port, if there is to be one and nothing stands in the way.
func (p *process) listen() (net.Listener, []*connector.Problem) {
	server := p.config.Server
	if server.HTTP == "" {
		return nil, nil
	}
	if err := server.CheckExposure(); err != nil {
		return nil, []*connector.Problem{{Cause: err.Error(), InConfig: true}}
	}
	var secure *tls.Config
	if server.TLS.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(server.TLS.Cert, server.TLS.Key)
		if err != nil {
			return nil, []*connector.Problem{{Cause: "the server's certificate cannot be used: " + err.Error(), Remedy: "correct server.tls", InConfig: true}}
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	listener, err := net.Listen("tcp", server.HTTP)
	if err != nil {
		problem := &connector.Problem{Cause: err.Error(), Remedy: "name another address with --http, or pass --http off"}
		if errors.Is(err, syscall.EADDRINUSE) {
			problem.Cause = "the address " + server.HTTP + " is in use, perhaps by another Logwake"
		}
		return nil, []*connector.Problem{problem}
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil
}

// serve answers HTTP until the function that it returns is called.
func (p *process) serve(ctx context.Context, listener net.Listener) (stop func(), err error) {
	var pipelines []query.Pipeline
	running := map[string][]string{} // by replica
	for _, m := range p.pipelines {
		if path := replicaPath(m.config); path != "" {
			pipelines, running[path] = append(pipelines, m), append(running[path], m.config.Name)
		}
	}
	for path, names := range running {
		others, err := stoppedPipelines(ctx, p.connectors, p.db, path, false, names)
		if err != nil {
			return nil, err
		}
		pipelines = append(pipelines, others...)
	}
	queries, keys := query.New(p.db, pipelines, query.Limits{}), p.config.Server.Keys
	server := &http.Server{
		Handler:           httpapi.New(httpapi.Options{Queries: queries, Backend: p, ReadKeys: keys.Read, WriteKeys: keys.Write, Redact: p.config.Redact}),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(p.logger.Handler(), slog.LevelDebug),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.logger.Error("the HTTP server failed", "because", err)
		}
	}()
	if len(pipelines) > 0 {
		p.logger.Info("answering SQL", "http", listener.Addr())
	} else {
		p.logger.Info("reporting status", "http", listener.Addr())
	}
	return func() {
		_ = server.Close()
		queries.Close()
	}, nil
}
