package mongodb

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/testbed"
)

func TestMain(m *testing.M) {
	code := m.Run()
	testbed.CloseShared()
	os.Exit(code)
}

// kind is one way in which transactions are made.
type kind struct {
	standalone bool
	limits     limits
}

var kinds = map[string]kind{
	"replica set": {limits: defaultLimits},
	"standalone":  {standalone: true, limits: defaultLimits},
	"outgrown":    {limits: limits{documents: 2, bytes: defaultLimits.bytes}},
}

func eachKind(t *testing.T, test func(*testing.T, kind)) {
	t.Parallel()
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

// destination is an empty database, and its superuser's view of it.
type destination struct {
	*testing.T
	kind
	server *testbed.MongoDB
	url    string
	db     *mongo.Database
}

func newDestination(t *testing.T, k kind) *destination {
	server, err := testbed.SharedMongoDB(k.standalone)
	require.NoError(t, err)
	return newDestinationOn(t, k, server)
}

func newDestinationOn(t *testing.T, k kind, server *testbed.MongoDB) *destination {
	name, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	client, err := mongo.Connect(options.Client().ApplyURI(server.RootURL(name)))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Disconnect(context.Background()) })
	return &destination{T: t, kind: k, server: server, url: server.URL(name), db: client.Database(name)}
}

func (d *destination) Writer(pipeline string) connector.Writer {
	writer, err := NewWriter(d.url, connector.WriterOptions{Pipeline: pipeline})
	require.NoError(d, err)
	writer.(*Writer).limits = d.limits
	return writer
}

func (d *destination) Exists(name change.TableName) bool {
	names, err := d.db.ListCollectionNames(d.Context(), bson.M{"name": name.Name})
	require.NoError(d, err)
	return len(names) == 1
}

func (d *destination) Limits() conformance.Limits {
	return conformance.Limits{
		NoIsolation: d.standalone || d.limits != defaultLimits,
		Rewritten:   map[string]string{`{"b": 1,  "a": [1.10]}`: `{"b": 1, "a": [1.10]}`},
	}
}

func (d *destination) CreatePeople(name change.TableName) {
	schema := bson.M{"required": bson.A{"email"}, "properties": bson.M{"email": bson.M{"bsonType": "string", "maxLength": 20}}}
	require.NoError(d, d.db.CreateCollection(d.Context(), name.Name, options.CreateCollection().SetValidator(bson.M{"$jsonSchema": schema})))
	d.uniqueIndex(name.Name, "id")
	d.uniqueIndex(name.Name, "email")
}

func (d *destination) uniqueIndex(collection, field string) {
	_, err := d.db.Collection(collection).Indexes().CreateOne(d.Context(), mongo.IndexModel{Keys: bson.M{field: 1}, Options: options.Index().SetUnique(true)})
	require.NoError(d, err)
}

func TestConformance(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		conformance.TestWriter(t, func(t *testing.T) conformance.Destination { return newDestination(t, k) })
	})
}
