package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"logwake/internal/config"
)

const defaultConfig = "logwake.yaml"

// settings are the arguments that run, check and drop share. They only fill a config.
type settings struct {
	file      string
	tables    []string
	http      string
	logFormat string
}

func (s *settings) bind(command *cobra.Command) {
	command.Args = cobra.MaximumNArgs(2)
	flags := command.Flags()
	flags.StringVarP(&s.file, "config", "c", "", "the config `file` (default "+defaultConfig+", when no source is given)")
	flags.StringArrayVar(&s.tables, "table", nil, "copy only the tables that match this `pattern`, such as public.orders or 'sales.*'; may be repeated")
	s.bindProcess(command)
}

func (s *settings) bindProcess(command *cobra.Command) {
	command.Flags().StringVar(&s.http, "http", "", "the `address` of the HTTP API, or off (default 127.0.0.1:8090)")
	command.Flags().StringVar(&s.logFormat, "log-format", "text", "text or json")
}

func (s *settings) load(args []string) (*config.Config, error) {
	loaded, err := s.read(args)
	if err != nil {
		return nil, wrongCall{err}
	}
	if s.http != "" {
		if err := loaded.Server.SetHTTP(s.http); err != nil {
			return nil, wrongCall{fmt.Errorf("--http: %w", err)}
		}
	}
	if s.logFormat != "text" && s.logFormat != "json" {
		return nil, wrongCall{errors.New("--log-format is text or json")}
	}
	return loaded, nil
}

func (s *settings) read(args []string) (*config.Config, error) {
	switch {
	case len(args) > 0 && s.file != "":
		return nil, errors.New("give either a source or --config, not both")
	case len(args) > 0:
		return config.FromArgs(args[0], append(args, "")[1], s.tables)
	case len(s.tables) > 0:
		return nil, errors.New("--table goes with a source on the command line; in a file, list the tables under `tables`")
	}
	if _, err := os.Stat(defaultConfig); s.file == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("name a source, as in `logwake run postgres://USER@HOST/DATABASE replica.duckdb`, or write " + defaultConfig)
	}
	return config.Load(cmp.Or(s.file, defaultConfig))
}
