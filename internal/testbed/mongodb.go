package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// MongoDBOptions configure StartMongoDB.
type MongoDBOptions struct {
	// Standalone leaves the server out of a replica set, and so without transactions or change streams.
	Standalone bool
	// Durable gives the server a large cache, as a benchmark must. Its journal is synced either way.
	Durable bool
	// Settings are arguments for mongod, such as --setParameter=transactionLifetimeLimitSeconds=5.
	Settings []string
}

// MongoDB is a running MongoDB server with a superuser named root.
type MongoDB struct {
	server
}

// StartMongoDB makes a server in a temporary folder and starts it on a free port, by default as a replica set of one.
func StartMongoDB(options MongoDBOptions) (*MongoDB, error) {
	bin, err := findBin("mongodb", "mongod")
	if err != nil {
		return nil, err
	}
	m := &MongoDB{server{bin: bin, program: "mongod", stopSignal: syscall.SIGTERM, crashSignal: syscall.SIGKILL}}
	m.ready = m.becomePrimary
	addRoot := func() error { return m.addUser(context.Background(), m.anonymousURL(), "admin", "root", "root") }
	if err := m.launch(func() error { return m.initialize(options) }, m.Start, addRoot); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *MongoDB) initialize(options MongoDBOptions) error {
	m.args = []string{
		"--dbpath=.", "--bind_ip=127.0.0.1", "--port=" + strconv.Itoa(m.Port), "--nounixsocket", "--quiet", "--keyFile=key",
		"--setParameter=diagnosticDataCollectionEnabled=false", "--setParameter=shutdownTimeoutMillisForSignaledShutdown=100",
		"--setParameter=scramSHA256IterationCount=5000",
	}
	if !options.Standalone {
		m.args = append(m.args, "--replSet=rs", "--oplogSize=1024")
	}
	// mongod refuses an option that is given twice.
	if !options.Durable && !strings.Contains(strings.Join(options.Settings, " "), "--wiredTigerCacheSize") {
		m.args = append(m.args, "--wiredTigerCacheSizeGB=1")
	}
	m.args = append(m.args, options.Settings...)
	return m.write("key", []byte(Password))
}

// becomePrimary fails until the server takes writes. It initiates a replica set that is new.
func (m *MongoDB) becomePrimary(ctx context.Context) error {
	// The driver would wait half a second before it tried a closed port again.
	conn, err := net.Dial("tcp", m.address())
	if err != nil {
		return err
	}
	conn.Close()
	return withMongoDB(m.anonymousURL(), func(client *mongo.Client) error {
		var hello struct{ IsWritablePrimary, IsReplicaSet bool }
		admin := client.Database("admin")
		if err := admin.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil || hello.IsWritablePrimary {
			return err
		}
		if hello.IsReplicaSet {
			config := bson.M{"_id": "rs", "members": bson.A{bson.M{"_id": 0, "host": m.address()}}}
			err = admin.RunCommand(ctx, bson.M{"replSetInitiate": config}).Err()
		}
		return errors.Join(errors.New("the server is not primary"), err)
	})
}

func withMongoDB(url string, use func(*mongo.Client) error) error {
	client, err := mongo.Connect(options.Client().ApplyURI(url).SetServerSelectionTimeout(5 * time.Second))
	if err != nil {
		return err
	}
	defer func() { _ = client.Disconnect(context.Background()) }()
	return use(client)
}

func (m *MongoDB) addUser(ctx context.Context, url, database, user, role string) error {
	return withMongoDB(url, func(client *mongo.Client) error {
		return client.Database(database).RunCommand(ctx, bson.D{
			{Key: "createUser", Value: user}, {Key: "pwd", Value: Password}, {Key: "roles", Value: bson.A{role}},
		}).Err()
	})
}

func (m *MongoDB) address() string { return fmt.Sprint("127.0.0.1:", m.Port) }

func (m *MongoDB) anonymousURL() string {
	return "mongodb://" + m.address() + "/?directConnection=true"
}

// URL returns the address of a database that NewDatabase made, for its user. The connection is
// direct, so that a client cannot find its way around a Proxy.
func (m *MongoDB) URL(database string) string {
	return fmt.Sprintf("mongodb://%s:%s@%s/%[1]s?directConnection=true", database, Password, m.address())
}

// RootURL returns the address of a database for the superuser.
func (m *MongoDB) RootURL(database string) string {
	return fmt.Sprintf("mongodb://root:%s@%s/%s?directConnection=true&authSource=admin", Password, m.address(), database)
}

// NewDatabase makes a database's user, who has its name and the role readWrite on it alone.
func (m *MongoDB) NewDatabase(ctx context.Context) (name string, err error) {
	name = m.nextDatabase()
	return name, m.addUser(ctx, m.RootURL(name), name, name, "readWrite")
}

// Command prepares one of the server's programs, or one of the database tools such as mongorestore,
// to run as the server's user in the server's folder.
func (m *MongoDB) Command(program string, args ...string) *exec.Cmd {
	if program == m.program {
		return m.server.Command(program, args...)
	}
	bin, err := findBin("mongo-tools", program)
	command := m.commandFrom(bin, program, args...)
	command.Err = err
	return command
}
