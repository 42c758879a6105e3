package postgres

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"logwake/internal/change"
	"logwake/internal/connector/postgres/pgvalue"
)

// native is a change.Table's Native. It is part of the stored state.
type native struct {
	OID         uint32 `json:"oid"`
	Partitioned bool   `json:"partitioned,omitempty"`
	// Unlockable marks a materialized view or a foreign table.
	Unlockable bool `json:"unlockable,omitempty"`
	layout
	// Stamps has, by column number, the transaction that last changed each column's definition.
	Stamps map[int]uint32 `json:"stamps"`
	// KeyConstraint changes when the key is dropped and made again.
	KeyConstraint uint32 `json:"key_constraint,omitempty"`
	// KeySchemas hold the operators that order the key, where those are not built in.
	KeySchemas []string `json:"key_schemas,omitempty"`
	// Storage is the table itself, or its leaf partitions.
	Storage []storage `json:"storage"`
	// Membership changes whenever the publication may have stopped carrying the table.
	Membership string `json:"membership"`
	// Listed says that the publication names the table, which then cannot be made unlogged.
	Listed bool `json:"listed,omitempty"`
	// Earlier is set while the log may still hold changes from before the columns last changed.
	Earlier *earlier `json:"earlier,omitempty"`
}

// layout is the columns that the log carries, excluded ones too.
type layout struct {
	Columns []attribute `json:"columns"`
	// Numbered is the highest column number given out, to dropped columns too.
	Numbered int `json:"numbered"`
}

type attribute struct {
	Number int          `json:"number"`
	Name   string       `json:"name"`
	Type   pgvalue.Type `json:"type"`
}

type storage struct {
	OID      uint32 `json:"oid"`
	FileNode uint32 `json:"file_node"`
	// Definition changes with any column's definition.
	Definition int64 `json:"definition"`
	// Attachment changes when it, or a partition above it, is detached and attached again.
	Attachment int64 `json:"attachment,omitempty"`
	// Born says that it was made as a partition, and so never had rows that the log did not carry.
	Born bool `json:"born,omitempty"`
}

type earlier struct {
	layout
	Until pglogrepl.LSN `json:"until"`
	// Defaults has, by column number, the text of what older rows hold in an added column, unless that is NULL.
	Defaults map[int][]byte `json:"defaults,omitempty"`
}

func nativeOf(table *change.Table) *native {
	n := &native{}
	if err := json.Unmarshal(table.Native, n); err != nil {
		panic("postgres: a table that another source described: " + err.Error())
	}
	return n
}

func (n *native) encode() json.RawMessage {
	encoded, _ := json.Marshal(n)
	return encoded
}

func (l layout) column(number int) *attribute {
	if i := slices.IndexFunc(l.Columns, func(a attribute) bool { return a.Number == number }); i >= 0 {
		return &l.Columns[i]
	}
	return nil
}

func (n *native) stored(oid uint32) *storage {
	if i := slices.IndexFunc(n.Storage, func(s storage) bool { return s.OID == oid }); i >= 0 {
		return &n.Storage[i]
	}
	return nil
}

// from names the table in SQL. Inheritance children are tables of their own in the log, so they are left out.
func (n *native) from(name change.TableName) string {
	if n.Partitioned {
		return ident(name.Schema, name.Name)
	}
	return "ONLY " + ident(name.Schema, name.Name)
}

// findOperators returns the statement, if one is needed, that makes > order the key as its index does.
func (n *native) findOperators() string {
	if len(n.KeySchemas) == 0 {
		return ""
	}
	path := []string{"pg_catalog"}
	for _, schema := range n.KeySchemas {
		path = append(path, ident(schema))
	}
	return "SET LOCAL search_path = " + strings.Join(path, ", ") + ";"
}

func (n *native) relations() []uint32 {
	oids := []uint32{n.OID}
	for _, s := range n.Storage {
		oids = append(oids, s.OID)
	}
	return oids
}
