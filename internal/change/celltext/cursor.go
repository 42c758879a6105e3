package celltext

import "encoding/binary"

// int64Digits is the most digits that an int64 has. Any number that long fits a uint64.
const int64Digits = 19

// Cursor reads a value from left to right. It remembers a mismatch, so that one check at the end will do.
type Cursor struct {
	Rest []byte
	Bad  bool
}

// Done reports whether all of the value was read, and as expected.
func (c *Cursor) Done() bool { return !c.Bad && len(c.Rest) == 0 }

// Require notes a mismatch unless the condition holds.
func (c *Cursor) Require(condition bool) {
	if !condition {
		c.Bad = true
	}
}

// Skip passes over char if it comes next.
func (c *Cursor) Skip(char byte) bool {
	if len(c.Rest) == 0 || c.Rest[0] != char {
		return false
	}
	c.Rest = c.Rest[1:]
	return true
}

// SkipWord passes over word if it comes next.
func (c *Cursor) SkipWord(word string) bool {
	if len(c.Rest) < len(word) || string(c.Rest[:len(word)]) != word {
		return false
	}
	c.Rest = c.Rest[len(word):]
	return true
}

// Expect passes over char, which must come next.
func (c *Cursor) Expect(char byte) { c.Require(c.Skip(char)) }

// Sign reads an optional sign, as 1 or -1.
func (c *Cursor) Sign() int64 {
	if c.Skip('-') {
		return -1
	}
	c.Skip('+')
	return 1
}

// Digits reads up to int64Digits decimal digits, and returns their value and number.
func (c *Cursor) Digits() (value uint64, count int) {
	for _, char := range c.Rest[:min(len(c.Rest), int64Digits)] {
		if char-'0' > 9 {
			break
		}
		value = value*10 + uint64(char-'0')
		count++
	}
	c.Rest = c.Rest[count:]
	return value, count
}

// Number reads a decimal number from zero to most.
func (c *Cursor) Number(most int64) int64 {
	value, count := c.Digits()
	if count == 0 || value > uint64(most) {
		c.Bad = true
		return 0
	}
	return int64(value)
}

// Take reads n bytes, or none if they are not there.
func (c *Cursor) Take(n int) []byte {
	if n < 0 || n > len(c.Rest) {
		c.Bad = true
		return nil
	}
	taken := c.Rest[:n]
	c.Rest = c.Rest[n:]
	return taken
}

// Int32 reads a big-endian binary integer.
func (c *Cursor) Int32() int32 {
	if word := c.Take(4); word != nil {
		return int32(binary.BigEndian.Uint32(word))
	}
	return 0
}

// Finish returns err, or an error of its own if the value did not end as expected.
func (c *Cursor) Finish(err error) error {
	if err == nil && !c.Done() {
		return ErrMalformed
	}
	return err
}
