package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/lmittmann/tint"
	"golang.org/x/term"
)

// terminal is standard error, shared by log lines and progress bars.
type terminal struct {
	mu   sync.Mutex
	bars io.Writer // while bars are shown, lines go above them through this
}

func (t *terminal) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bars != nil {
		return t.bars.Write(line)
	}
	return os.Stderr.Write(line)
}

func (t *terminal) showBars(bars io.Writer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bars = bars
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func newLogger(out io.Writer, format string, redact func(string) string) *slog.Logger {
	hide := func(_ []string, attribute slog.Attr) slog.Attr {
		switch value := attribute.Value.Any().(type) {
		case string, error:
			attribute.Value = slog.StringValue(redact(fmt.Sprint(value)))
		case slog.Level, time.Time:
		case fmt.Stringer:
			attribute.Value = slog.StringValue(value.String())
		}
		return attribute
	}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{ReplaceAttr: hide}))
	}
	colour := isTerminal(os.Stderr) && os.Getenv("NO_COLOR") == ""
	return slog.New(tint.NewTextHandler(out, &tint.Options{ReplaceAttr: hide, TimeFormat: time.DateTime, NoColor: !colour}))
}
