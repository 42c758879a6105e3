package pgvalue

import (
	"encoding/hex"
	"errors"
	"net/netip"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// ErrNotUTF8 is the error of text that only a Bytes column can hold.
var ErrNotUTF8 = errors.New("the text is not valid UTF-8")

// ErrUnknownLabel says that an enum has, or once had, a label that its Type does not list.
var ErrUnknownLabel = errors.New("the enum's labels changed")

// printers make the server's text form, which is ASCII for these types, out of the binary one.
var printers = map[uint32]rewriteFunc{
	pgtype.NumericOID:  printNumeric,
	pgtype.IntervalOID: printInterval,
	pgtype.InetOID:     printAddress,
	pgtype.CIDROID:     printAddress,
	pgtype.MacaddrOID:  printMAC,
	pgtype.Macaddr8OID: printMAC,
	pgtype.BitOID:      printBits,
	pgtype.VarbitOID:   printBits,
}

// textFormDecoder plans the reading of a base type's text form into a Text, JSON or Bytes column.
func textFormDecoder(t Type, kind change.Kind, db Database) Decoder {
	isString := t.IsTextual() || t.Class == Enum
	// The server vouches only for strings: PostgreSQL 14 prints a "char" as its raw byte.
	store := DecodeFunc(checkedText)
	if kind == change.Bytes || isString && !db.RawText {
		store = verbatim
	}
	if t.Class == Enum {
		store = labelOf(t, store)
	} else {
		store = withKnownLabels(t, db, store)
	}
	switch printer := printers[t.OID]; {
	case t.OID == pgtype.JSONBOID:
		return Decoder{store, jsonbBinary(store)}
	case isString:
		return Decoder{store, store}
	case t.Class == Array && arrayPrinter(t) != nil:
		return Decoder{store, arrayPrinter(t).then(store)}
	case printer != nil:
		return Decoder{store, printer.then(verbatim)}
	}
	return Decoder{Text: store}
}

func verbatim(b *change.Builder, src []byte) error {
	b.AppendBytes(src)
	return nil
}

func checkedText(b *change.Builder, src []byte) error {
	if !utf8.Valid(src) {
		return ErrNotUTF8
	}
	return verbatim(b, src)
}

// labelOf refuses other labels than t's. One that was added and renamed since would otherwise stay
// in the copy under its old name.
func labelOf(t Type, store DecodeFunc) DecodeFunc {
	known := map[string]bool{}
	for _, label := range t.Labels {
		known[label] = true
	}
	return func(b *change.Builder, src []byte) error {
		if !known[string(src)] && !known[storable(string(src))] {
			return ErrUnknownLabel
		}
		return store(b, src)
	}
}

// jsonbVersion starts the binary form of jsonb, and its text follows.
const jsonbVersion = 1

func jsonbBinary(store DecodeFunc) DecodeFunc {
	return func(b *change.Builder, src []byte) error {
		if len(src) == 0 || src[0] != jsonbVersion {
			return errMalformed
		}
		return store(b, src[1:])
	}
}

func printAddress(buf, src []byte) ([]byte, error) {
	if len(src) < 4 {
		return buf, errMalformed
	}
	bits, isCIDR, octets := int(src[1]), src[2] != 0, src[4:]
	address, ok := netip.AddrFromSlice(octets)
	if !ok || bits > address.BitLen() {
		return buf, errMalformed
	}
	// Unlike netip, PostgreSQL prints an IPv4-compatible address with dots.
	if address.Is6() && [12]byte(octets) == [12]byte{} && octets[12]|octets[13] != 0 {
		buf = netip.AddrFrom4([4]byte(octets[12:])).AppendTo(append(buf, "::"...))
	} else {
		buf = address.AppendTo(buf)
	}
	if isCIDR || bits < address.BitLen() {
		buf = strconv.AppendInt(append(buf, '/'), int64(bits), 10)
	}
	return buf, nil
}

func printMAC(buf, src []byte) ([]byte, error) {
	if len(src) != 6 && len(src) != 8 {
		return buf, errMalformed
	}
	for i := range src {
		buf = append(hex.AppendEncode(buf, src[i:i+1]), ':')
	}
	return buf[:len(buf)-1], nil
}

func printBits(buf, src []byte) ([]byte, error) {
	c := celltext.Cursor{Rest: src}
	length := int(c.Int32())
	bits := c.Take((length + 7) / 8)
	if length < 0 || !c.Done() {
		return buf, errMalformed
	}
	for i := range length {
		buf = append(buf, '0'+bits[i/8]>>(7-i%8)&1)
	}
	return buf, nil
}
