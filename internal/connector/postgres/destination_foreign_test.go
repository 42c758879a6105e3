package postgres

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector/conformance"
	"logwake/internal/connector/sqlwriter/writertest"
	"logwake/internal/testbed"
)

// dumpedSchema is what pg_dump makes of an application's database.
const dumpedSchema = `
	CREATE SCHEMA shop;
	CREATE TABLE shop.customers (
		id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email text NOT NULL CHECK (email LIKE '%%@%%'), boss int REFERENCES shop.customers,
		tag text DEFAULT 'none', shout text GENERATED ALWAYS AS (upper(email)) STORED);
	CREATE UNIQUE INDEX ON shop.customers (lower(email));
	CREATE TABLE shop.orders (id int PRIMARY KEY, customer int NOT NULL REFERENCES shop.customers ON DELETE CASCADE, number int NOT NULL UNIQUE);
	CREATE TABLE shop.invoices (id int PRIMARY KEY, "order" int NOT NULL UNIQUE REFERENCES shop.orders ON DELETE RESTRICT);
	CREATE TABLE shop.visits (customer int REFERENCES shop.customers);
	CREATE TABLE audit (what text);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (TG_OP); RETURN NULL; END';
	CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON shop.orders FOR EACH ROW EXECUTE FUNCTION note()`

var (
	customers = conformance.NewTable("customers", 1, column("id", change.Int32), column("email", change.Text), column("boss", change.Int32))
	orders    = conformance.NewTable("orders", 1, column("id", change.Int32), column("customer", change.Int32), column("number", change.Int32))
	invoices  = conformance.NewTable("invoices", 1, column("id", change.Int32), column("order", change.Int32))
	visits    = conformance.NewTable("visits", 0, column("customer", change.Int32))
)

func put(table *change.Table, rows ...row) change.Delta {
	return change.Delta{Updates: conformance.Encode(table.Columns, rows...)}
}

func cut(table *change.Table, identities ...row) change.Delta {
	return change.Delta{Deletes: conformance.Encode(table.Pick(table.Identity()), identities...)}
}

func (w warehouse) rows(table string) string {
	return w.text("SELECT coalesce(string_agg(t::text, ' ' ORDER BY t), '') FROM " + table + " t")
}

// openShop fills the schema, children first.
func openShop(t *testing.T, privileged bool) (warehouse, *writertest.Engine) {
	to := newWarehouse(t, testbed.Newest)
	if to.exec(dumpedSchema); privileged {
		require.NoError(t, to.server.Exec(t.Context(), to.name, "GRANT SET ON PARAMETER session_replication_role TO "+to.name))
	}
	e := writertest.Open(t, to.Writer("copy"))
	place := e.Take(customers, orders, invoices, visits)[orders.Name]
	if privileged {
		require.Empty(t, place.Linked)
		require.Empty(t, place.Problems)
	} else {
		require.ElementsMatch(t, []change.TableName{customers.Name, invoices.Name}, place.Linked)
		require.ErrorContains(t, place.Problems[0], "GRANT SET ON PARAMETER session_replication_role")
	}
	e.Apply(visits, change.Delta{Inserts: conformance.Encode(visits.Columns, row{"1"}, row{"1"})})
	e.Apply(invoices, put(invoices, row{"1", "1"}, row{"2", "2"}))
	e.Apply(orders, put(orders, row{"1", "1", "10"}, row{"2", "2", "20"}))
	e.Apply(customers, put(customers, row{"1", "a@x", "2"}, row{"2", "b@x", "1"}))
	e.Commit()
	to.exec("UPDATE shop.customers SET tag = 'mine'")
	require.Equal(t, privileged, to.rows("audit") == "")
	return to, e
}

func TestADumpedSchema(t *testing.T) {
	for name, test := range map[string]func(*testing.T, warehouse, *writertest.Engine){
		"a parent goes, and its children move": func(t *testing.T, to warehouse, e *writertest.Engine) {
			e.Apply(customers, cut(customers, row{"1"}))
			e.Apply(visits, change.Delta{Inserts: conformance.Encode(visits.Columns, row{"1"}, row{"3"})})
			e.Apply(visits, cut(visits, row{"1"}, row{"1"}, row{"1"}))
			e.Apply(customers, put(customers, row{"2", "b@x", nil}, row{"3", "A@x", "2"}))
			e.Apply(orders, put(orders, row{"1", "3", "10"}))
			e.Commit()
			require.Equal(t, "(2,b@x,,mine,B@X) (3,A@x,2,none,A@X)", to.rows("shop.customers"))
			require.Equal(t, "(1,3,10) (2,2,20)", to.rows("shop.orders"))
			require.Equal(t, "(3)", to.rows("shop.visits"))
		},
		"unique values are swapped everywhere": func(t *testing.T, to warehouse, e *writertest.Engine) {
			e.Apply(customers, put(customers, row{"1", "B@x", "2"}, row{"2", "A@x", "1"}))
			e.Apply(orders, put(orders, row{"1", "1", "20"}, row{"2", "2", "10"}))
			e.Apply(invoices, put(invoices, row{"1", "2"}, row{"2", "1"}))
			e.Commit()
			require.Equal(t, "(1,B@x,2,mine,B@X) (2,A@x,1,mine,A@X)", to.rows("shop.customers"))
			require.Equal(t, "(1,1,20) (2,2,10)", to.rows("shop.orders"))
			require.Equal(t, "(1,2) (2,1)", to.rows("shop.invoices"))
		},
		"a key moves with a cell unsent": func(t *testing.T, to warehouse, e *writertest.Engine) {
			e.Apply(orders, put(orders, row{"2", "2", "21"}))
			e.Apply(orders, change.Delta{Patches: &change.Patches{
				Rows:  conformance.Encode(orders.Columns, row{"5", "1", nil}, row{"2", "1", nil}),
				Bases: conformance.Encode(orders.Pick(orders.Key), row{"1"}, row{"2"}), FromBase: [][]bool{nil, nil, {true, true}},
			}, Deletes: cut(orders, row{"1"}).Deletes})
			e.Apply(invoices, put(invoices, row{"1", "5"}))
			e.Commit()
			require.Equal(t, "(2,1,21) (5,1,10)", to.rows("shop.orders"))
		},
		"a parent is truncated and filled again": func(t *testing.T, to warehouse, e *writertest.Engine) {
			e.Apply(customers, change.Delta{Truncate: true, Inserts: conformance.Encode(customers.Columns, row{"1", "b@x", nil}, row{"2", "a@x", nil})})
			e.Commit()
			require.Equal(t, "(1,1,10) (2,2,20)", to.rows("shop.orders"))
		},
		"a row that breaks a rule is named": func(t *testing.T, _ warehouse, e *writertest.Engine) {
			e.Apply(orders, put(orders, row{"3", "4", "30"}))
			problem := e.Refusal(customers, put(customers, row{"3", "c@x", "4"}, row{"4", "secret", nil}))
			require.Equal(t, customers.Name, problem.Table)
			require.ErrorContains(t, problem, "id=4")
			require.NotContains(t, problem.Error(), "secret")
			require.ErrorContains(t, e.Refusal(customers, put(customers, row{"3", "c@x", "4"}, row{"4", "A@X", nil})), "id=4, for its column email")
		},
		"many rows": func(t *testing.T, to warehouse, e *writertest.Engine) {
			const n = 15_000
			for shift := range 2 {
				var rows []row
				for i := range n {
					rows = append(rows, row{strconv.Itoa(10 + i), strconv.Itoa((i+shift)%n) + "@x", nil})
				}
				e.Apply(customers, put(customers, rows...))
				e.Commit()
			}
			require.Equal(t, "1@x", to.text("SELECT email FROM shop.customers WHERE id = 10"))
		},
	} {
		for _, privileged := range []bool{true, false} {
			t.Run(name+"/privileged="+strconv.FormatBool(privileged), func(t *testing.T) {
				to, e := openShop(t, privileged)
				test(t, to, e)
			})
		}
	}
}

func TestABrokenForeignKeyNamesItsTable(t *testing.T) {
	_, e := openShop(t, false)
	e.Apply(customers, put(customers, row{"3", "c@x", nil}))
	problem := e.Refusal(orders, put(orders, row{"3", "3", "30"}, row{"4", "9", "40"}))
	require.Equal(t, orders.Name, problem.Table)
	require.ErrorContains(t, problem, "id=4, for its column customer")

	e.Apply(customers, put(customers, row{"3", "c@x", nil}))
	require.Equal(t, orders.Name, e.Refusal(orders, cut(orders, row{"1"})).Table)
}

func TestCheckComparesColumns(t *testing.T) {
	to := newWarehouse(t, testbed.Newest)
	to.exec(`CREATE SCHEMA shop; CREATE EXTENSION citext; CREATE VIEW shop.shown AS SELECT 1;
		CREATE TABLE shop.odd (id citext, n int, at timestamp(0), price numeric(9, 1), code char(3), flag text, note varchar(3),
			twice bigint GENERATED ALWAYS AS (n * 2) STORED, owner text NOT NULL)`)
	table := conformance.NewTable("odd", 1, column("id", change.Text), column("n", change.Int64), column("at", change.Timestamp),
		change.Column{Name: "price", Type: change.Type{Kind: change.Decimal, Precision: 9, Scale: 2}},
		column("code", change.Text), column("flag", change.Bool), column("note", change.Text), column("twice", change.Int64))
	report := writertest.Check(t, to.Writer("copy"), table)
	for _, line := range []string{
		`blocker.* id is public.citext, which takes some different keys`, `warning.* n is integer.*ALTER COLUMN "n" TYPE bigint`,
		`blocker.* at is .*would round`, `blocker.* price is .*would round.*TYPE numeric\(9,2\)`, `blocker.* code is .*padding`,
		`blocker.* flag is text, which cannot take`, `warning.* note is`, `blocker.* twice is generated`, `blocker.* owner needs a value`,
		`blocker.*no primary key.*CREATE UNIQUE INDEX`,
	} {
		require.Regexp(t, line, report)
	}
	require.Contains(t, writertest.Check(t, to.Writer("copy"), conformance.NewTable("shown", 0, table.Columns...)), "is a view")
	require.Equal(t, "0", to.text("SELECT count(*)::text FROM pg_namespace WHERE nspname = '_logwake'"))
}

func TestANarrowColumnCutsNothing(t *testing.T) {
	to := newWarehouse(t, testbed.Newest)
	to.exec("CREATE SCHEMA shop; CREATE TABLE shop.narrow (id smallint PRIMARY KEY, note varchar(3), price numeric(4, 1))")
	table := conformance.NewTable("narrow", 1, column("id", change.Int64), column("note", change.Text), change.Column{Name: "price", Type: conformance.Elastic(2)})
	e := writertest.Open(t, to.Writer("copy"))
	e.Take(table)
	for column, row := range map[string]row{"id": {"65537", nil, nil}, "note": {"2", "abc ", nil}, "price": {"2", nil, "0.25"}} {
		require.ErrorContains(t, e.Refusal(table, put(table, row)), "column "+column)
	}
	e.Apply(table, put(table, row{"1", "ééé", "999.9"}))
	e.Apply(table, cut(table, row{"65537"}))
	e.Commit()
	require.Equal(t, "(1,ééé,999.9)", to.rows("shop.narrow"))
}
