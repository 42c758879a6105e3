package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

func table(schema, name string) change.TableName { return change.TableName{Schema: schema, Name: name} }

func TestPatterns(t *testing.T) {
	for _, test := range []struct {
		pattern     string
		exact       bool
		match, miss change.TableName
	}{
		{"public.orders", true, table("public", "orders"), table("public", "Orders")},
		{"orders", true, table("sales", "orders"), table("orders", "x")},
		{"public.*", false, table("public", "a.b"), table("publics", "a")},
		{"*.a*b*b", false, table("s", "abb"), table("s", "ab")},
		{"ab*ba", false, table("s", "abba"), table("s", "aba")},
		{`"v1.2"."a*""b"`, true, table("v1.2", `a*"b`), table("v1.2", `ax"b`)},
		{`"a,b"`, true, table("s", "a,b"), table("s", "a")},
		{"店.my table", true, table("店", "my table"), table("店", "my")},
	} {
		c, err := FromArgs("postgres://db", "", []string{test.pattern})
		require.NoError(t, err)
		entry := c.Pipelines[0].Tables[0]
		assert.Equal(t, test.exact, entry.Exact(), test.pattern)
		assert.True(t, entry.Matches(test.match), test.pattern)
		assert.False(t, entry.Matches(test.miss), test.pattern)
	}
}

func TestSelection(t *testing.T) {
	fromArgs, err := FromArgs("postgres://db", "", []string{"a, s.b"})
	require.NoError(t, err)
	for want, c := range map[string]*Config{
		"abc": mustLoad(t, shop),
		"ab":  fromArgs,
		"ac":  mustLoad(t, shop+"    tables: {b: {mode: off}}"),
		"bc":  mustLoad(t, shop+"    tables: {a*: {mode: false}, s.*: {mode: cdc}}"),
		"c":   mustLoad(t, shop+"    tables: {s.c: {mode: cdc}, s.*: {mode: off}}"),
	} {
		got := ""
		for _, name := range []string{"a", "b", "c"} {
			if _, selected := c.Pipelines[0].Rule(table("s", name)); selected {
				got += name
			}
		}
		assert.Equal(t, want, got)
	}
}

func TestEntriesMerge(t *testing.T) {
	p := mustLoad(t, shop+`    tables:
      public.orders: {as: sales.all_orders, exclude: [card, no, 007], types: {a: BLOB}}
      orders: {as: renamed}
      "*":
        exclude: card
        types: {a: text, b: varchar}
`).Pipelines[0]
	rule, _ := p.Rule(table("public", "orders"))
	assert.Equal(t, TableRule{
		As:      table("sales", "all_orders"),
		Exclude: []string{"007", "card", "no"},
		Types:   map[string]string{"a": "BLOB", "b": "varchar"},
		Renamed: true, Named: true, Mode: ModeCDC, Deletes: DeletesHard, DeletedColumn: "_deleted", Truncate: TruncateApply,
	}, rule)
	rule, _ = p.Rule(table("old", "orders"))
	assert.Equal(t, TableRule{
		As:      table("old", "renamed"),
		Exclude: []string{"card"},
		Types:   map[string]string{"a": "text", "b": "varchar"},
		Renamed: true, Named: true, Mode: ModeCDC, Deletes: DeletesHard, DeletedColumn: "_deleted", Truncate: TruncateApply,
	}, rule)
	assert.Equal(t, 6, p.Tables[1].Line)
}

func TestPoliciesMerge(t *testing.T) {
	p := mustLoad(t, shop+`    to: mysql://loader@reports/shop
    tables:
      "*": {deletes: Soft, deleted_column: gone, history: {keep: 30d}, key: [a, b]}
      orders: {deletes: hard, history: false, truncate: ignore, key: code, where: "region = 'EU'"}
      audit: {history: {only: true}}
`).Pipelines[0]
	for name, want := range map[string]TableRule{
		"users":  {Deletes: DeletesSoft, Truncate: TruncateAsk, Key: []string{"a", "b"}, History: History{On: true, Keep: 30 * 24 * time.Hour}},
		"orders": {Deletes: DeletesHard, Truncate: TruncateIgnore, Key: []string{"code"}, Where: "region = 'EU'"},
		"audit":  {Deletes: DeletesSoft, Truncate: TruncateApply, Key: []string{"a", "b"}, History: History{On: true, Only: true}},
	} {
		rule, _ := p.Rule(table("public", name))
		want.As, want.DeletedColumn, want.Mode, want.Named = table("public", name), "gone", ModeCDC, name != "users"
		assert.Equal(t, want, rule)
	}
}
