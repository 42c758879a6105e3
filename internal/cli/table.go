package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"
	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// pageRows bounds the rows that are held to measure the columns' widths.
const pageRows = 1000

// printTable lays a JSON array of row objects out for a person.
func printTable(out io.Writer, rows io.Reader) error {
	decoder := json.NewDecoder(rows)
	if _, err := decoder.Token(); err != nil {
		return err
	}
	count := 0
	for decoder.More() {
		page := table.NewWriter()
		page.SetStyle(table.StyleLight)
		page.Style().Format.Header = text.FormatDefault
		var names table.Row
		var numeric []table.ColumnConfig
		for decoder.More() && page.Length() < pageRows {
			var cells table.Row
			if _, err := decoder.Token(); err != nil {
				return err
			}
			for names = nil; decoder.More(); {
				name, err := decoder.Token()
				var value json.RawMessage
				if err == nil {
					err = decoder.Decode(&value)
				}
				if err != nil {
					return err
				}
				names, cells = append(names, printable(fmt.Sprint(name))), append(cells, cellText(value))
				if page.Length() == 0 && strings.ContainsRune("-0123456789", rune(value[0])) {
					numeric = append(numeric, table.ColumnConfig{Number: len(cells), Align: text.AlignRight})
				}
			}
			if _, err := decoder.Token(); err != nil {
				return err
			}
			page.AppendRow(cells)
		}
		page.AppendHeader(names)
		page.SetColumnConfigs(numeric)
		count += page.Length()
		fmt.Fprintln(out, page.Render())
	}
	// A result that was cut short fails here.
	if _, err := decoder.Token(); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "(%s)\n", english.Plural(count, "row", ""))
	return err
}

func cellText(value json.RawMessage) string {
	cell := string(value)
	if cell == "null" {
		return "NULL"
	}
	if value[0] == '"' {
		_ = json.Unmarshal(value, &cell)
	}
	return printable(cell)
}

// printable escapes control characters, so that text from a database cannot drive the terminal.
func printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
