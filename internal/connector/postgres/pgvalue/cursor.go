package pgvalue

import "encoding/binary"

// int64Digits is the most digits that an int64 has. Any number that long fits a uint64.
const int64Digits = 19

// cursor reads a value from left to right. It remembers a mismatch, so that one check at the end will do.
type cursor struct {
	rest []byte
	bad  bool
}

// done reports whether all of the value was read, and as expected.
func (c *cursor) done() bool { return !c.bad && len(c.rest) == 0 }

func (c *cursor) require(condition bool) {
	if !condition {
		c.bad = true
	}
}

// skip passes over char if it comes next.
func (c *cursor) skip(char byte) bool {
	if len(c.rest) == 0 || c.rest[0] != char {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

// skipWord passes over word if it comes next.
func (c *cursor) skipWord(word string) bool {
	if len(c.rest) < len(word) || string(c.rest[:len(word)]) != word {
		return false
	}
	c.rest = c.rest[len(word):]
	return true
}

func (c *cursor) expect(char byte) { c.require(c.skip(char)) }

// sign reads an optional sign, as 1 or -1.
func (c *cursor) sign() int64 {
	if c.skip('-') {
		return -1
	}
	c.skip('+')
	return 1
}

// digits reads up to int64Digits decimal digits, and returns their value and number.
func (c *cursor) digits() (value uint64, count int) {
	for _, char := range c.rest[:min(len(c.rest), int64Digits)] {
		if char-'0' > 9 {
			break
		}
		value = value*10 + uint64(char-'0')
		count++
	}
	c.rest = c.rest[count:]
	return value, count
}

// number reads a decimal number from zero to most.
func (c *cursor) number(most int64) int64 {
	value, count := c.digits()
	if count == 0 || value > uint64(most) {
		c.bad = true
		return 0
	}
	return int64(value)
}

// take reads n bytes, or none if they are not there.
func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.bad = true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// int32 reads a binary integer.
func (c *cursor) int32() int32 {
	if word := c.take(4); word != nil {
		return int32(binary.BigEndian.Uint32(word))
	}
	return 0
}
