// Package postgres reads PostgreSQL 14 and later: its tables by keyed chunks, and its log through
// one replication slot and one publication, decoded by pgoutput.
package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"logwake/internal/connector"
)

const (
	namePrefix  = "logwake_"
	trialPrefix = namePrefix + "trial__"
)

// Source is one pipeline's Reader and Log.
type Source struct {
	options connector.SourceOptions
	name    string          // for the slot and publication, unless the user names them
	bare    *pgconn.Config  // as the user gave it
	config  *pgx.ConnConfig // with the session pinned
	silence time.Duration   // how long a connection may say nothing before it counts as dead
	pool    *pgxpool.Pool
	logger  *slog.Logger

	server   atomic.Pointer[server] // set by the first connection
	plan     atomic.Pointer[plan]   // set by Plan
	textOnly atomic.Bool            // the server has refused to send some value in binary

	putOff map[string]int // by Capture: the tables that it could not alter, and how often

	mu        sync.Mutex
	digest    string // of the catalog that listings describe
	listings  []*connector.Listing
	trialConn *pgconn.PgConn // holds a temporary slot from Start until Follow
}

// New returns a Source for a URL. It connects when first used.
func New(url string, options connector.SourceOptions) (connector.Source, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, &connector.Problem{Cause: err.Error(), Remedy: "write the source as postgres://USER:PASSWORD@HOST:PORT/DATABASE"}
	}
	s := &Source{options: options, logger: options.Logger, name: defaultName(options, config.ConnConfig.Database)}
	s.configure(config)
	s.plan.Store(&plan{})
	s.pool, err = pgxpool.NewWithConfig(context.Background(), config)
	return s, err
}

var notInSlotNames = regexp.MustCompile(`[^a-z0-9]+`)

// defaultName is the same on every run, so that a slot is found again after its replica is deleted.
func defaultName(options connector.SourceOptions, database string) string {
	if options.Temporary {
		return trialPrefix + randomSuffix()
	}
	sum := sha256.Sum256([]byte(options.Home + "\x00" + options.Pipeline + "\x00" + database))
	return fmt.Sprintf("%s%x", pipelinePrefix(options.Pipeline), sum[:4])
}

func pipelinePrefix(pipeline string) string {
	return fmt.Sprintf("%s%.36s_", namePrefix, strings.Trim(notInSlotNames.ReplaceAllString(strings.ToLower(pipeline), "_"), "_"))
}

func randomSuffix() string { return strings.ToLower(rand.Text()[:8]) }

// Identity implements connector.Reader. Every later connection is checked against the first.
func (s *Source) Identity(ctx context.Context) (string, error) {
	if err := s.pool.Ping(ctx); err != nil {
		return "", s.explainConnect(err)
	}
	return s.server.Load().identity, nil
}

// Close closes every connection.
func (s *Source) Close() {
	s.holdTrial(nil)
	s.pool.Close()
}

func ident(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
