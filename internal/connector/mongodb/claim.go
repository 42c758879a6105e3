package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/mongodb/bsoncell"
)

// Claim implements connector.Writer.
func (w *Writer) Claim(ctx context.Context, tables []*change.Table, dryRun bool) (map[change.TableName]*connector.Place, error) {
	err := w.connect(ctx)
	if err == nil {
		err = w.checkPrivileges(ctx)
	}
	if err == nil {
		err = w.checkFormat(ctx)
	}
	places := make(map[change.TableName]*connector.Place, len(tables))
	for i := 0; i < len(tables) && err == nil; i++ {
		places[tables[i].Name], err = w.claim(ctx, tables[i], dryRun)
	}
	if err != nil {
		return nil, explain(err)
	}
	return places, nil
}

func (w *Writer) claim(ctx context.Context, t *change.Table, dryRun bool) (*connector.Place, error) {
	place := &connector.Place{Problems: w.checkLimits(t)}
	if len(place.Problems) > 0 {
		return place, nil
	}
	p, err := w.place(ctx, liveSite(t.Name))
	if err != nil {
		return nil, err
	}
	place.Exists, place.Foreign = p.exists(), p.foreign()
	if p.owner.Pipeline != "" && p.owner.Pipeline != w.pipeline {
		place.Problems = append(place.Problems, &connector.Problem{
			Cause:  fmt.Sprintf("the pipeline %s writes the collection %s", p.owner.Pipeline, p.site.Name),
			Remedy: "give the table another name with `as`, or drop that pipeline",
		})
	} else if p.foreign() {
		err := w.checkForeign(ctx, p, t)
		if problem, ok := errors.AsType[*connector.Problem](err); ok {
			place.Problems = append(place.Problems, problem)
		} else if err != nil {
			return nil, err
		}
	}
	if dryRun || len(place.Problems) > 0 || p.owner.Pipeline == w.pipeline {
		return place, nil
	}
	unowned := bson.M{idField: p.site.Name, "pipeline": nil}
	_, err = w.db.Collection(ownersCollection).UpdateOne(ctx, unowned, bson.M{"$set": bson.M{"pipeline": w.pipeline}}, upsert())
	if hasCode(err, codeDuplicateKey) { // another pipeline was quicker
		return w.claim(ctx, t, dryRun)
	}
	return place, err
}

func (w *Writer) checkLimits(t *change.Table) (problems []*connector.Problem) {
	if name := liveSite(t.Name).Name; len(w.address.database)+1+len(name) > maxNamespace {
		problems = append(problems, &connector.Problem{Cause: fmt.Sprintf("the name %s is too long for MongoDB", name), Remedy: "give the table a shorter name with `as`"})
	}
	for _, column := range t.Columns {
		if bsoncell.Depth(column.Type) > bsoncell.MaxDepth {
			problems = append(problems, connector.Unfit(column.Name, "", errors.New("it nests too deep for MongoDB"), string(change.Text)))
		}
	}
	return problems
}

func (w *Writer) checkForeign(ctx context.Context, p *placement, t *change.Table) error {
	kind := p.spec.Type
	if capped, _ := p.spec.Options.Lookup("capped").BooleanOK(); capped {
		kind = "capped collection"
	}
	if kind != "collection" {
		return &connector.Problem{
			Cause:  fmt.Sprintf("%s is not an ordinary collection, but a %s", p.site.Name, kind),
			Remedy: "give the table another name with `as`",
		}
	}
	if len(t.Key) == 0 {
		return nil
	}
	return w.chooseMatching(ctx, p, t)
}

// neededActions are all in the role readWrite.
var neededActions = []string{
	"find", "insert", "update", "remove", "listCollections", "listIndexes", "createCollection", "createIndex", "dropCollection", "renameCollectionSameDB",
}

func (w *Writer) checkPrivileges(ctx context.Context) error {
	var status struct {
		AuthInfo struct {
			Users      []struct{ User, DB string } `bson:"authenticatedUsers"`
			Privileges []struct {
				Resource struct {
					DB, Collection *string
					AnyResource    bool `bson:"anyResource"`
				}
				Actions []string
			} `bson:"authenticatedUserPrivileges"`
		} `bson:"authInfo"`
	}
	err := w.db.RunCommand(ctx, ordered("connectionStatus", 1, "showPrivileges", true)).Decode(&status)
	if err != nil || len(status.AuthInfo.Users) == 0 { // with no user, the first read shows whether one is needed
		return err
	}
	lacking := slices.Clone(neededActions)
	for _, privilege := range status.AuthInfo.Privileges {
		r := privilege.Resource
		if r.AnyResource || r.DB != nil && (*r.DB == "" || *r.DB == w.address.database) && r.Collection != nil && *r.Collection == "" {
			lacking = slices.DeleteFunc(lacking, func(action string) bool {
				return slices.Contains(privilege.Actions, action) || slices.Contains(privilege.Actions, "anyAction")
			})
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	user := status.AuthInfo.Users[0]
	return &connector.Problem{
		Cause:  fmt.Sprintf("the user %s lacks privileges on the database %s: %s", user.User, w.address.database, strings.Join(lacking, ", ")),
		Remedy: fmt.Sprintf(`db.getSiblingDB(%q).grantRolesToUser(%q, [{role: "readWrite", db: %q}])`, user.DB, user.User, w.address.database),
	}
}

// Release implements connector.Writer.
func (w *Writer) Release(ctx context.Context) error {
	err := w.connect(ctx)
	if err == nil {
		_, err = w.db.Collection(ownersCollection).UpdateMany(ctx, bson.M{"pipeline": w.pipeline}, bson.M{"$unset": bson.M{"pipeline": ""}})
	}
	return explain(err)
}
