package mongodb

import (
	"context"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/connector"
)

const (
	connectTime = 5 * time.Second
	// answerTime is how long the server may be silent after a command. Long work is sent in pieces.
	answerTime = 50 * time.Second
	// oldestWireVersion is that of MongoDB 5.0, the first to take any name in a subdocument.
	oldestWireVersion = 13
)

// Every write waits until it would survive a crash or an election. Waiting only at the commit would
// not do, because the driver reconnects by itself to a server that may have lost the earlier ones.
var (
	durable         = &writeconcern.WriteConcern{W: writeconcern.WCMajority, Journal: new(true)}
	durableDocument = bson.Raw(bsoncore.NewDocumentBuilder().AppendString("w", writeconcern.WCMajority).AppendBoolean("j", true).Build())
)

type address struct {
	url, hosts, database string
	patience             time.Duration
}

// parseAddress leaves the options of a mongodb+srv:// URL until later, as the driver looks its hosts up to parse it.
func parseAddress(text string) (address, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	scheme = strings.ToLower(scheme)
	authority, path, _ := strings.Cut(rest, "/")
	path, _, _ = strings.Cut(path, "?")
	database, err := url.PathUnescape(path)
	if err != nil || database == "" || strings.ContainsAny(database, `/\. "$@`) {
		return address{}, badURL("the MongoDB URL names no database")
	}
	a := address{url: scheme + "://" + rest, hosts: authority[strings.LastIndex(authority, "@")+1:], database: database, patience: answerTime}
	if scheme != "mongodb+srv" {
		_, err = a.options()
	}
	return a, err
}

func badURL(cause string) *connector.Problem {
	return &connector.Problem{Cause: cause, InConfig: true, Remedy: "write it as mongodb://USER:PASSWORD@HOST/DATABASE, with any @ : / % in the password percent-encoded"}
}

func (a address) options() (*options.ClientOptions, error) {
	settings := options.Client().SetAppName("logwake").SetConnectTimeout(connectTime).SetServerSelectionTimeout(connectTime).ApplyURI(a.url)
	if err := settings.Validate(); isA[*net.DNSError](err) {
		return nil, err
	} else if err != nil {
		return nil, badURL("the MongoDB URL is not valid: " + err.Error())
	}
	// The URL has no say in these. Retrying is the engine's work.
	return settings.SetWriteConcern(durable).SetReadConcern(readconcern.Local()).SetReadPreference(readpref.Primary()).
		SetRetryWrites(false).SetRetryReads(false).SetDialer(impatientDialer{a.patience}), nil
}

// hello is what a server says of itself.
type hello struct {
	SetName        string   `bson:"setName"`
	Hosts          []string `bson:"hosts"`
	Msg            string   `bson:"msg"`
	MaxWireVersion int      `bson:"maxWireVersion"`
}

func (h hello) hasTransactions() bool { return h.SetName != "" || h.Msg == "isdbgrid" }

func (h hello) deployment(a address) string {
	if h.SetName == "" {
		return a.hosts
	}
	return h.SetName + "@" + strings.Join(slices.Sorted(slices.Values(h.Hosts)), ",")
}

func (a address) connect(ctx context.Context) (*mongo.Database, hello, error) {
	var server hello
	settings, err := a.options()
	if err != nil {
		return nil, server, err
	}
	client, err := mongo.Connect(settings)
	if err != nil {
		return nil, server, badURL("the MongoDB URL is not valid: " + err.Error())
	}
	db := client.Database(a.database)
	if err = db.RunCommand(ctx, ordered("hello", 1)).Decode(&server); err == nil && server.MaxWireVersion < oldestWireVersion {
		err = &connector.Problem{Cause: "the MongoDB server is older than 5.0", Remedy: "upgrade it"}
	}
	if err != nil {
		disconnect(db)
		return nil, server, err
	}
	return db, server, nil
}

func disconnect(db *mongo.Database) {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	_ = db.Client().Disconnect(ctx)
}

// ordered returns a document of names and values that alternate.
func ordered(pairs ...any) (document bson.D) {
	for pair := range slices.Chunk(pairs, 2) {
		document = append(document, bson.E{Key: pair[0].(string), Value: pair[1]})
	}
	return document
}

// impatientDialer makes connections on which no command waits for ever. The driver's own limit is
// for whole operations, which would cut a long cursor short.
type impatientDialer struct{ patience time.Duration }

func (d impatientDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn, d.patience}, nil
}

type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c impatientConn) SetReadDeadline(t time.Time) error { return c.Conn.SetReadDeadline(c.bound(t)) }
func (c impatientConn) SetWriteDeadline(t time.Time) error {
	return c.Conn.SetWriteDeadline(c.bound(t))
}

func (c impatientConn) bound(deadline time.Time) time.Time {
	if latest := time.Now().Add(c.patience); deadline.IsZero() || deadline.After(latest) {
		return latest
	}
	return deadline
}
