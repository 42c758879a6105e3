package mongodb

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/mongodb/bsoncell"
)

// The collections that all pipelines share.
const (
	formatCollection    = connector.OwnPrefix + "_format"
	pipelinesCollection = connector.OwnPrefix + "_pipelines"
	recordsCollection   = connector.OwnPrefix + "_records"
	ownersCollection    = connector.OwnPrefix + "_owners"
	leasesCollection    = connector.OwnPrefix + "_leases"
)

const (
	idField = bsoncell.ID
	// maxNamespace is the most bytes in the names of a database and a collection, with the dot between them.
	maxNamespace = 255
)

// role is what a collection is for.
type role string

const (
	live  role = ""
	stage role = "stage"
	// parking has the documents that a live collection will not take until Commit.
	parking role = "parking"
	// scratch has the cells of rows that are moving, or is about to become a live collection.
	scratch role = "scratch"
)

// site is a collection, whatever the epoch.
type site struct {
	Role role   `bson:"role"`
	Name string `bson:"name"`
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func liveSite(table change.TableName) site {
	name := table.String()
	return site{Name: bsoncell.Escape(name, "$", strings.HasPrefix(name, "system.") || strings.HasPrefix(name, "."))}
}

// beside returns the hidden collection that serves a live one in some role.
func (w *Writer) beside(s site, r role) site {
	return site{Role: r, Name: w.hiddenPrefix() + string(r) + "_" + digest(s.Name)}
}

func (w *Writer) siteOf(table change.TableName, staged bool) site {
	if staged {
		return w.beside(liveSite(table), stage)
	}
	return liveSite(table)
}

func (w *Writer) hiddenPrefix() string { return connector.OwnPrefix + "_" + digest(w.pipeline) + "_" }

func (w *Writer) journalName() string { return connector.OwnPrefix + "_undo_" + digest(w.pipeline) }

// nameOf returns a site's present name. That of a hidden one ends in the epoch, which puts it out of
// an earlier Writer's reach with no transaction.
func (w *Writer) nameOf(s site) string {
	if s.Role == live {
		return s.Name
	}
	return s.Name + "." + strconv.FormatInt(w.turn.Epoch, 10)
}
