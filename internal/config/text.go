package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes bounds the config file and each file that it reads secrets from.
const maxFileBytes = 256 << 10

// readText returns a small file's text, with Unix line ends.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(content) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than the limit of %d KiB", path, maxFileBytes>>10)
	}
	text, _, err := transform.String(unicode.BOMOverride(encoding.UTF8Validator), string(content))
	if err != nil {
		return "", fmt.Errorf("%s:%d: this is not UTF-8 text: save the file as UTF-8", path, 1+strings.Count(text, "\n"))
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}
